// Conversion between element types, with no undefined behaviour on any bit pattern.
#pragma once

#include <cstdint>

#include "core/dtype.h"

namespace penlight {

/// Converts `count` elements; the strides count elements. Floats round to nearest even, a float
/// becomes an integer by truncation (NaN and values past int64 give its minimum, as on x86),
/// integers wrap, and whatever is not zero is true.
void convert(const void* source, DType source_type, int64_t source_stride, void* target,
             DType target_type, int64_t target_stride, int64_t count) noexcept;

}  // namespace penlight
