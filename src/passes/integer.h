// Moves quantised layers onto the integer kernels.
#pragma once

#include "build_config.h"
#include "core/selection.h"
#include "graph/computation.h"

namespace penlight::passes {

inline constexpr bool kHasIntegerKernels =
    PENLIGHT_QUANTIZED != 0 &&
    (is_selected("dequantize_per_tensor") || is_selected("dequantize_per_token"));

/// A quantised model is written as float32 work between `dequantize` and `quantize`. This builds
/// in `target` the same computation with integer primitives in place of what it recognises; one
/// that dequantises nothing is returned as it is. It runs
/// after autodiff, so a gradient that needs a dequantised value still has it.
graph::Computation use_integer_kernels(graph::Computation computation, graph::Graph& target);

}  // namespace penlight::passes
