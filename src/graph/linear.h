// Products and sliding windows, of floats. Images are [batch, height, width, channels], and
// filters [window height, window width, input channels / groups, output channels].
#pragma once

#include "graph/graph.h"

namespace penlight::graph {

/// [..., m, k] by [..., k, n]; the leading axes broadcast.
Value matmul(Value a, Value b);

/// A float32 matrix from low-bit weights: int32 [rows, columns * bits / 32] and bfloat16 [rows,
/// columns / kLowBitGroup]. It is never folded, and a product with it on the right decodes a panel
/// at a time.
Value decode(Value codes, Value scales, Encoding encoding);

/// The height and width of an image.
using Extent = std::array<int64_t, 2>;

/// The window's size must be the filter's.
Value convolution(Value image, Value filter, const Sliding& sliding, Extent output);
/// Also the transposed convolution.
Value convolution_input_gradient(Value dy, Value filter, const Sliding& sliding, Extent input);
Value convolution_filter_gradient(Value image, Value dy, const Sliding& sliding);
/// The same primitive without its sum over the batch, which is the result's last axis. Its kernel
/// has an image in each lane, so it takes float32 batches of at least `kFewestImagesApart`.
Value filter_gradients_by_image(Value image, Value dy, const Sliding& sliding);
inline constexpr int64_t kFewestImagesApart = 16;
inline bool is_by_image(const Node& node) {
  return node.primitive == Primitive::convolution_filter_gradient && node.result().rank() == 5;
}

struct Maxima {
  Value values;
  /// Where in its window each was found: row * window width + column, in a small integer type.
  Value taps;
};

Maxima max_pool(Value image, const Window& window, Extent output);
Value max_pool_gradient(Value dy, Value taps, const Window& window, Extent input);

Value sum_pool(Value image, const Window& window, Extent output);
Value sum_pool_gradient(Value dy, const Window& window, Extent input);

}  // namespace penlight::graph
