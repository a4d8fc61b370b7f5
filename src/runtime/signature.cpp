#include "runtime/signature.h"

#include <algorithm>

#include "aten/trace.h"
#include "graph/sources.h"

namespace penlight::runtime {
namespace {

using formats::Dimension;
using formats::Input;

int64_t exported_size(const Dimension& dimension) { return dimension.size; }

/// Doubling or halving keeps most relations that a model may demand between sizes.
int64_t other_size(const Dimension& dimension) {
  if (dimension.symbol.empty()) return dimension.size;
  if (dimension.size <= dimension.maximum / 2) return dimension.size * 2;
  return std::max({dimension.size / 2, dimension.minimum, int64_t{1}});
}

aten::Trace trace_at(graph::Graph& graph, const formats::Method& method,
                     int64_t (*size_of)(const Dimension&)) {
  size_t slot = 0;
  aten::TraceRequest request;
  for (const Input& input : method.inputs) {
    graph::Type type{input.dtype};
    for (const Dimension& dimension : input.dimensions) type.shape.push_back(size_of(dimension));
    request.inputs.push_back(graph::input(graph, slot++, type));
  }
  for (const formats::Weight& weight : method.weights) {
    request.weights.push_back(graph::constant(graph, weight.value));
  }
  request.random_key = graph::input(graph, slot, {DType::int64, {}});
  return aten::trace(graph, method, request);
}

/// The axis whose size went from `size` to `other`.
Dimension varying_axis(const std::vector<Input>& inputs, int64_t size, int64_t other) {
  for (const Input& input : inputs) {
    for (const Dimension& dimension : input.dimensions) {
      if (dimension.size == size && other_size(dimension) == other) return dimension;
    }
  }
  return {.size = size, .symbol = "dynamic"};
}

bool is_dynamic(const formats::Method& method) {
  for (const Input& input : method.inputs) {
    for (const Dimension& dimension : input.dimensions) {
      if (!dimension.symbol.empty()) return true;
    }
  }
  return false;
}

/// The outputs at other sizes; none if the model does not take those.
graph::Values other_outputs(graph::Graph& graph, const formats::Method& method) try {
  return is_dynamic(method) ? trace_at(graph, method, other_size).outputs : graph::Values();
} catch (const Failure&) {
  return {};
}

}  // namespace

Signature find_signature(const formats::Method& method) {
  graph::Graph graph;
  const aten::Trace trace = trace_at(graph, method, exported_size);
  const graph::Values others = other_outputs(graph, method);

  Signature signature{.inputs = method.inputs, .training_work = trace.training_work};
  for (size_t i = 0; i < trace.outputs.size(); ++i) {
    const auto& [dtype, shape] = trace.outputs[i].type();
    const bool comparable = !others.empty() && others[i].shape().size() == shape.size();
    const Shape& other = comparable ? others[i].shape() : shape;
    Input& output = signature.outputs.emplace_back(Input{method.output_names.at(i), dtype});
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      output.dimensions.push_back(shape[axis] == other[axis]
                                      ? Dimension{.size = shape[axis]}
                                      : varying_axis(method.inputs, shape[axis], other[axis]));
    }
  }
  return signature;
}

}  // namespace penlight::runtime
