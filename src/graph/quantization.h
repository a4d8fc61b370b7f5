// Real numbers that are stored as integer levels: x = (level - zero) * scale.
#pragma once

#include "graph/graph.h"

namespace penlight::graph {

/// The scale and the zero are float32, and broadcast against what is quantised.
struct Grid {
  Value scale;
  Value zero;
};

/// round(x * (1 / scale)) + zero, held from `lowest` to `highest`, which must fit the integer type.
Value quantize(Value x, const Grid& grid, int64_t lowest, int64_t highest, DType dtype);

/// No gradient passes, not even to the scale.
Value dequantize(Value levels, const Grid& grid);

}  // namespace penlight::graph
