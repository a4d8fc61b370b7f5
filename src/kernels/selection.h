// The optional kernels that this build has.
#pragma once

#include "build_config.h"
#include "core/selection.h"

namespace penlight::kernels {

inline constexpr bool kHasIntegerKernels =
    PENLIGHT_QUANTIZED != 0 &&
    (is_selected("dequantize_per_tensor") || is_selected("dequantize_per_token"));

inline constexpr bool kHasConvolution = is_selected("kernel.convolution");
inline constexpr bool kHasPooling = is_selected("kernel.pooling");

/// Without it, mixed precision is float32.
inline constexpr bool kHasMixedPrecision = is_selected("kernel.mixed_precision");
inline constexpr bool kHasInt8Products = PENLIGHT_QUANTIZED != 0 && kHasMixedPrecision;

}  // namespace penlight::kernels
