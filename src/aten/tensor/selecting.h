// Choosing elements by a mask. The result has room for all, and `Context::limit` gives their count.
#pragma once

#include "aten/operator.h"

namespace penlight::aten {

/// The slices of x along the axis at which a flat mask is set.
Value select_slices(Context& context, Value x, int64_t axis, Value mask);

/// The positions at which a flat mask is set, followed by zeros.
Value positions_of_true(Value mask);

}  // namespace penlight::aten
