// The graph of primitives: one node type, immutable once made, with every shape a number.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/arithmetic.h"
#include "core/attention.h"
#include "core/cached_attention.h"
#include "core/cancellation.h"
#include "core/dtype.h"
#include "core/encoding.h"
#include "core/error.h"
#include "core/recurrence.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "graph/primitives.h"

namespace penlight::graph {

/// Sets one of the two fields, by the node's type. Equal means the same bits.
struct Scalar {
  double real = 0;
  int64_t integer = 0;
  bool operator==(const Scalar& other) const;
};

/// Equal means the same memory.
struct Constant {
  core::Tensor tensor;
  bool operator==(const Constant& other) const { return tensor.data() == other.tensor.data(); }
};

/// Positions start, start + step, ... along one axis.
struct Range {
  int64_t axis = 0;
  int64_t start = 0;
  int64_t step = 1;
  bool operator==(const Range&) const = default;
};

/// Where a view's elements are among the row-major elements of its operand.
struct Placement {
  Strides strides;
  int64_t offset = 0;
  bool operator==(const Placement&) const = default;
};

struct AlongAxis {
  int64_t axis = 0;
  Reduction reduction = Reduction::none;
  bool descending = false;
  bool operator==(const AlongAxis&) const = default;
};

struct Sliding {
  Window window;
  int64_t groups = 1;
  /// Once laid out, a convolution's images may be [height, width, channels, batch].
  bool batch_last = false;
  bool operator==(const Sliding&) const = default;
};

/// Of integer work. Each operand's levels, less its zero, count `factors` times in a sum. The sum
/// is rounded, moved by `zero`, and held from `lowest` to `highest`.
struct Rescaling {
  Sliding sliding;
  std::array<int32_t, 2> operand_zeros = {0, 0};
  std::array<float, 2> factors = {0, 0};
  int32_t zero = 0;
  int32_t lowest = 0;
  int32_t highest = 0;
  bool operator==(const Rescaling&) const = default;
};

/// The values that a check allows, from `lowest` to `highest`, and its failure. A "{}" in the
/// message stands for the first value found outside.
struct Bounds {
  int64_t lowest = 0;
  int64_t highest = 0;
  ErrorCode code = ErrorCode::invalid_argument;
  std::string message;
  bool operator==(const Bounds&) const = default;
};

/// The number of an input: its place in the table of pointers that a plan runs with.
struct Slot {
  size_t index = 0;
  bool operator==(const Slot&) const = default;
};

struct IterationBody;
using Body = std::shared_ptr<const IterationBody>;

using Attribute = std::variant<std::monostate, Slot, Constant, Scalar, Axes, Range, Placement,
                               Function, Reduction, Encoding, AlongAxis, Sliding, Rescaling, Bounds,
                               AttentionForm, CachedAttentionForm, Recurrence, Body>;

struct Type {
  DType dtype = DType::float32;
  Shape shape;
  bool operator==(const Type&) const = default;
};

class Graph;
struct Node;

/// One result of a node. It is as cheap as a pointer, and lives as long as its graph.
/// `==` asks whether two values are the same result; `equal` compares their elements.
class Value {
 public:
  Value() = default;
  Value(const Node* node, size_t index) : node_(node), index_(index) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value&) const = default;

  const Node& node() const { return *node_; }
  size_t index() const { return index_; }
  Graph& graph() const;
  /// Numbers the values of a graph from 0, in the order they were made.
  size_t id() const;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return std::ssize(shape()); }
  /// The number of elements.
  int64_t size() const { return element_count(shape()); }
  /// Negative axes count from the end.
  int64_t size(int64_t axis) const { return shape()[wrap_axis(axis, rank())]; }

  bool is(Primitive primitive) const;
  bool is(Function function) const;
  Value operand(size_t index) const;

 private:
  const Node* node_ = nullptr;
  size_t index_ = 0;
};

using Values = std::vector<Value>;

struct Node {
  Primitive primitive = Primitive::input;
  Values operands;
  /// The graph holds each distinct attribute and list of types once.
  const Attribute& attribute;
  const std::vector<Type>& results;
  Graph* graph = nullptr;
  /// The id of the first result. Operands always have lower ids.
  size_t id = 0;

  const Definition& definition() const { return definition_of(primitive); }
  Value result(size_t index = 0) const { return {this, index}; }

  template <class T>
  const T& get() const {
    return std::get<T>(attribute);
  }
};

/// Owns nodes. A rewrite adds new ones; those that no root reaches are simply never planned.
class Graph {
 public:
  explicit Graph(Cancellation stop = {});
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// The first result of such a node. An equal node is reused, so common subexpressions never
  /// arise. Checks nothing but the limits on size: build with the functions of `graph/ops.h`.
  Value add(Primitive primitive, Values operands, const Attribute& attribute,
            const std::vector<Type>& results);

  /// One more than the highest id.
  size_t value_count() const;

  /// Frees all nodes. Their values must not be used again.
  void clear();

  /// `add` checks it, so whatever builds a graph can be cancelled.
  Cancellation cancellation;

 private:
  struct Nodes;
  std::unique_ptr<Nodes> nodes_;
};

inline Graph& Value::graph() const { return *node_->graph; }
inline size_t Value::id() const { return node_->id + index_; }
inline const Type& Value::type() const { return node_->results[index_]; }
inline bool Value::is(Primitive primitive) const { return node_->primitive == primitive; }
inline bool Value::is(Function function) const {
  return is(Primitive::map) && node_->get<Function>() == function;
}
inline Value Value::operand(size_t index) const { return node_->operands[index]; }

/// The nodes that the roots depend on, in the order they were made.
std::vector<const Node*> ancestors(const Values& roots);

}  // namespace penlight::graph
