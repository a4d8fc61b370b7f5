// Turning stored numbers into the type that a model takes.
#pragma once

#include "data/column.h"
#include "penlight.hpp"

namespace penlight::cli {

Encoding encoding_of(DType dtype);

/// Converts `count` numbers. Fails at a NaN, and at any number that `dtype` cannot hold: a fraction
/// for an integer, say. `to` is aligned for `dtype`.
void convert(const char* from, Encoding encoding, size_t count, DType dtype, void* to);

/// x = (x / 255 - mean) / deviation
void scale_pixels(std::span<float> pixels, float mean, float deviation);

}  // namespace penlight::cli
