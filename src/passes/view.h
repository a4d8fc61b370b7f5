// A value seen through strides.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace penlight::passes {

/// The value under a `strided` node; any other value itself.
graph::Value base_of(graph::Value operand);

/// Picks elements from `base`, which lies dense in memory or is a scalar. An axis of size 1 has
/// stride 0.
struct View {
  graph::Value base;
  Shape shape;
  Strides strides;
  int64_t offset = 0;

  /// Looks through a `strided` node.
  static View of(graph::Value value);

  /// The base itself, or a `strided` node over it.
  graph::Value value() const;

  int64_t rank() const { return std::ssize(shape); }
  bool repeats(int64_t axis) const { return strides[axis] == 0; }
  /// The number of elements, less those that broadcasting repeats.
  int64_t distinct_size() const;
  /// Whether it is all of the base, in the base's order.
  bool is_whole() const;

  View permuted(const Axes& order) const;
  View broadcast(const Shape& target) const;
  View sliced(const graph::Range& range, int64_t length) const;
  /// With size 1 along the axes that it repeats, from the first to `end`.
  View without_repeats(int64_t end) const;
  /// Absent if no strides give that shape.
  std::optional<View> reshaped(const Shape& target) const;
};

/// The elements in memory of their own, in row-major order.
View copy_of(const View& view);

/// The view itself if it is dense, and otherwise a copy.
View dense(const View& view);
/// Copies if it must, and then keeps as much of the order in memory as the new shape allows.
View reshaped(const View& view, const Shape& shape);
/// A scalar has no memory until it is copied.
View in_memory(View view);

/// A product reads rows or columns, whichever lie side by side. This copies a view that has
/// neither.
View matrix(const View& view);

}  // namespace penlight::passes
