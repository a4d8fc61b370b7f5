#include "runtime/recording.h"

#include "graph/sources.h"

namespace penlight::runtime {

Recording::Recording(Inputs inputs) {
  for (const TensorView& input : inputs) {
    const graph::Type type{input.dtype, {input.shape.begin(), input.shape.end()}};
    inputs_.push_back(graph::input(graph_, inputs_.size(), type));
  }
}

graph::Value Recording::read(const core::Tensor& tensor) {
  return graph::input(graph_, slot_of(tensor), {tensor.dtype(), tensor.shape()});
}

void Recording::assign(const core::Tensor& tensor, graph::Value value, bool deferred) {
  require(value.dtype() == tensor.dtype() && value.shape() == tensor.shape(), ErrorCode::internal,
          "a value of shape ", value.shape(), " is assigned to a tensor of shape ", tensor.shape());
  computation.assignments.push_back({slot_of(tensor), value, deferred});
}

void Recording::add_output(std::string name, graph::Value value) {
  output_names.push_back(std::move(name));
  computation.outputs.push_back(value);
}

size_t Recording::slot_of(const core::Tensor& tensor) {
  const auto [entry, is_new] = slots_.emplace(tensor.data(), inputs_.size() + bound.size());
  if (is_new) bound.push_back(tensor);
  return entry->second;
}

}  // namespace penlight::runtime
