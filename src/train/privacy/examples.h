// Follows the examples of a batch through a graph, to show that they never mix.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace penlight::train {

/// How a value depends on the examples.
struct Dependence {
  enum class Kind : uint8_t {
    shared,  // on none
    apart,   // each element on one
    pooled,  // only through sums over the batch
    mixed,   // in any other way, or in one that cannot be followed
  };

  Kind kind = Kind::shared;
  /// If apart, the element at row-major position p is of example p / stride % count.
  int64_t stride = 0;
  /// If pooled or mixed, a node in which examples first met.
  const graph::Node* meeting = nullptr;
};

/// An axis on which position i is of example i / repeat % count. It is counted from the end.
struct ExampleAxis {
  int64_t axis = 0;
  int64_t repeat = 1;

  bool operator==(const ExampleAxis&) const = default;
};

class Examples {
 public:
  /// The first axis of each input has one position for each example. There are at least two.
  explicit Examples(const graph::Values& inputs);

  int64_t count() const { return count_; }
  /// Goes before any question about these values, or about those that they come from.
  void follow(const graph::Values& roots);
  const Dependence& of(graph::Value x) const { return known_[x.id()]; }

  /// Whether the node is a sum over the batch: of operands that are apart or shared.
  bool pools(const graph::Node& node) const { return of(node.result()).meeting == &node; }
  /// The axis of an operand along which such a node sums over the batch.
  ExampleAxis pooled_axis(const graph::Node& node, size_t operand) const;
  /// Absent unless x is apart, and one of its axes tells the example.
  std::optional<ExampleAxis> axis_of(graph::Value x) const;
  /// Whether the node would keep examples apart, if an operand had them along this axis.
  bool would_keep_apart(const graph::Node& node, size_t operand, int64_t axis) const;

  /// x with a new first axis for the examples, and only each one's own positions along `along`.
  graph::Value split(graph::Value x, ExampleAxis along) const;
  /// x, with each element times its example's factor.
  graph::Value scaled(graph::Value x, ExampleAxis along, graph::Value factors) const;

 private:
  void follow(const graph::Node& node);

  int64_t count_;
  /// By the id of the value.
  std::vector<Dependence> known_;
};

}  // namespace penlight::train
