// The mean and the variance of each channel, in one pass over memory.
#pragma once

#include "kernels/norm/row_pass.h"

namespace penlight::kernels {

/// Operands: x [rows, channels]; then the means and the biased variances.
RowPassPointer make_moments(int64_t rows, int64_t channels, const Shares& shares);

}  // namespace penlight::kernels
