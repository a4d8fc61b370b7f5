// Turns a method's ATen calls into primitives, for the input shapes of one call.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "formats/program.h"
#include "graph/graph.h"

namespace penlight::aten {

enum class Mode : uint8_t {
  as_exported,
  /// Dropout, norms and attention are switched to eval.
  evaluation,
};

struct TraceRequest {
  /// One for each of the method's inputs and weights, in PyTorch's shape. `aten/precision.h` says
  /// which types they are computed in.
  graph::Values inputs;
  graph::Values weights;
  /// An int64 with no axes, from which every random operator derives a key of its own.
  graph::Value random_key;
  Mode mode = Mode::as_exported;
  /// If given, it may rewrite the results and the guards of a loop's body, within their graph.
  std::function<void(graph::Values& results, graph::Values& guards)> finish_loop = nullptr;
};

/// An axis of an output, of which only so many positions count as a length says.
struct BoundedAxis {
  size_t output = 0;
  int64_t axis = 0;
};

struct TracedCall {
  const formats::Call* call = nullptr;
  /// The count of the graph's values when it was done.
  size_t end = 0;
  /// Its result, if that has no axes, as in arithmetic on sizes.
  graph::Value number;
};

struct Trace {
  /// The user's outputs; a number becomes a value with no axes, and every float is float32. A
  /// complex one has a last axis for its two parts.
  graph::Values outputs;
  std::vector<BoundedAxis> bounded_axes;
  /// One for each of those: an int64 with no axes.
  graph::Values lengths;
  /// For each weight, its new value; absent if the method leaves it alone.
  graph::Values updates;
  /// For each weight, the gradient that a joint method computes; otherwise absent.
  graph::Values gradients;
  /// Checks on data that must pass.
  graph::Values guards;
  /// The first call that is random or depends on the rest of the batch; empty if there is none.
  std::string training_work;
  bool is_random = false;
  /// To find the call that made a node. A rewrite makes others, so these outputs are left alone.
  std::vector<TracedCall> calls;
  graph::Values first_outputs;
};

/// A failure names the operator and its place in the model.
Trace trace(graph::Graph& graph, const formats::Method& method, const TraceRequest& request);

}  // namespace penlight::aten
