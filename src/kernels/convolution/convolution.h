// Two-dimensional convolution and its gradients. All operands but an encoded filter are dense.
#pragma once

#include "core/arithmetic.h"
#include "core/precision.h"
#include "core/shape.h"
#include "kernels/products/gemm.h"

namespace penlight::kernels {

/// The filter is [window height, window width, input channels / groups, output channels].
struct ConvolutionProblem {
  Shape input;   // [batch, height, width, channels]
  Shape output;  // likewise
  Window window;
  int64_t groups = 1;
  /// For the convolution itself, not its gradients.
  Epilogue epilogue;
  /// Panels have a row for each tap and input channel, and serve the convolution itself with one
  /// group. Low-bit weights have strides, and a first element, as in `Gemm`.
  Encoding filter_encoding = Encoding::float32;
  Strides filter_strides;
  int64_t filter_first = 0;
  Precision precision = Precision::float32;
  /// Whether the images lie as batch_last.h describes. Their shapes above stay as they are.
  bool batch_last = false;
  /// With that, whether each image has a filter's gradient of its own, along a last axis.
  bool by_image = false;
};

enum class Pass : uint8_t { forward, input_gradient, filter_gradient };

/// As direct sums.
Gemm describe_convolution(const ConvolutionProblem& problem, Pass pass);

/// The operands, by pass:
///   forward           input, filter, those of the epilogue; then the output
///   input_gradient    the output's gradient, filter; then the input's gradient
///   filter_gradient   input, the output's gradient; then the filter's gradient
KernelPointer make_convolution(const ConvolutionProblem& problem, Pass pass, int threads);

}  // namespace penlight::kernels
