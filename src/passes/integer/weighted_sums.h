// Convolutions, matrix products and sums of windows, all as one integer convolution.
#pragma once

#include "passes/integer/levels.h"

namespace penlight::passes::int8 {

/// sum((level - zero) * weight) * factors + biases, before it is known what the result feeds.
struct WeightedSums {
  graph::Value as_floats() const;
  graph::Value as_levels(const FixedGrid& grid) const;

  /// Takes in an addition, a multiplication or a division by one number or one for each channel,
  /// if it is such.
  bool absorb(Function function, graph::Value operand);

  graph::Value image;
  graph::Value packed_filter;
  /// One for each output channel.
  graph::Value factors;
  graph::Value biases;
  graph::Rescaling window;
  /// Channels-last.
  Shape output;
  /// What that is reshaped to.
  Shape shape;
};

/// At most one is present: `floats` where the sums need more work than a kernel does.
struct Product {
  std::optional<WeightedSums> sums;
  graph::Value floats;
};

/// The result of a `convolution` or a `matmul` node.
Product multiplied(const Quantized& x, const Quantized& weights, const graph::Node& node);

/// The result of a `sum_pool` node, or of a `reduce` that sums each plane of an image.
std::optional<WeightedSums> summed(const Quantized& x, const graph::Node& node);

}  // namespace penlight::passes::int8
