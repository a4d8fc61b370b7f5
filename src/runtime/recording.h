// A *recording* is a computation's graph while it is being built, with the memory that its slots
// stand for. A *slot* is a place in the table of pointers that a plan runs with.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "aten/trace.h"
#include "graph/computation.h"
#include "runtime/tensor_view.h"

namespace penlight::runtime {

/// The call's inputs take the first slots, and tensors that outlast a call take the rest.
class Recording {
 public:
  explicit Recording(Inputs inputs);

  graph::Graph& graph() { return graph_; }
  const graph::Values& inputs() const { return inputs_; }

  /// The elements that the tensor holds when a run starts.
  graph::Value read(const core::Tensor& tensor);
  /// `graph::Assignment` explains `deferred`.
  void assign(const core::Tensor& tensor, graph::Value value, bool deferred = true);

  void add_output(std::string name, graph::Value value);
  void add_guard(graph::Value check) { computation.guards.push_back(check); }

  graph::Computation computation;
  std::vector<std::string> output_names;
  /// As in `Executable`, but with the outputs counted back from the last, since a loss may come
  /// first.
  std::vector<aten::BoundedAxis> bounded_axes;
  core::Tensor lengths;
  /// One for each slot after the inputs.
  std::vector<core::Tensor> bound;
  /// Those of them that belong to this computation alone: the gradients of its inputs, and then
  /// the rows and the values of each sparse table's.
  std::vector<core::Tensor> results;
  bool is_random = false;
  /// Whether it runs in float32 whatever the module's precision. To be set before tracing.
  bool needs_float32 = false;

 private:
  size_t slot_of(const core::Tensor& tensor);

  graph::Graph graph_;
  graph::Values inputs_;
  std::map<const void*, size_t> slots_;
};

}  // namespace penlight::runtime
