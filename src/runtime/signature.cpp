#include "runtime/signature.h"

#include <algorithm>
#include <set>

#include "aten/trace.h"
#include "graph/sources.h"

namespace penlight::runtime {
namespace {

using formats::Dimension;
using formats::Input;

/// The exported sizes whose dynamic axes are to be tried at another.
using Varied = std::set<int64_t>;

/// Doubling or halving keeps most relations that a model may demand between sizes.
int64_t other_size(const Dimension& dimension) {
  if (dimension.symbol.empty()) return dimension.size;
  if (dimension.size <= dimension.maximum / 2) return dimension.size * 2;
  return std::max({dimension.size / 2, dimension.minimum, int64_t{1}});
}

aten::Trace trace_at(graph::Graph& graph, const formats::Method& method, const Varied& varied) {
  size_t slot = 0;
  aten::TraceRequest request;
  for (const Input& input : method.inputs) {
    graph::Type type{input.dtype};
    for (const Dimension& dimension : input.dimensions) {
      type.shape.push_back(varied.contains(dimension.size) ? other_size(dimension)
                                                           : dimension.size);
    }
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

Varied dynamic_sizes(const formats::Method& method) {
  Varied sizes;
  for (const Input& input : method.inputs) {
    for (const Dimension& dimension : input.dimensions) {
      if (!dimension.symbol.empty()) sizes.insert(dimension.size);
    }
  }
  return sizes;
}

/// Gives a symbol to each axis of an output that follows these sizes. False if the model does not
/// take other ones.
bool mark_varying_axes(graph::Graph& graph, const formats::Method& method, const Varied& varied,
                       std::vector<Input>& outputs) try {
  const graph::Values others = trace_at(graph, method, varied).outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::vector<Dimension>& dimensions = outputs[i].dimensions;
    const Shape& other = others[i].shape();
    for (size_t axis = 0; other.size() == dimensions.size() && axis < other.size(); ++axis) {
      const int64_t size = dimensions[axis].size;
      if (size == other[axis] || dimensions[axis].symbol == kCounted) continue;
      dimensions[axis] = varying_axis(method.inputs, size, other[axis]);
    }
  }
  return true;
} catch (const Failure&) {
  return false;
}

}  // namespace

Signature find_signature(const formats::Method& method) {
  graph::Graph graph;
  const aten::Trace trace = trace_at(graph, method, {});
  Signature signature{.inputs = method.inputs, .training_work = trace.training_work};
  for (size_t i = 0; i < trace.outputs.size(); ++i) {
    const auto& [dtype, shape] = trace.outputs[i].type();
    Input& output = signature.outputs.emplace_back(Input{method.output_names.at(i), dtype});
    for (const int64_t size : shape) output.dimensions.push_back({.size = size});
  }

  for (const auto [output, axis] : trace.bounded_axes) {
    signature.outputs[output].dimensions[static_cast<size_t>(axis)].symbol = kCounted;
  }
  // Only a second trace shows which axes vary, and a model that gives just its loss has none.
  const auto has_axes = [](const Input& output) { return !output.dimensions.empty(); };
  if (std::ranges::none_of(signature.outputs, has_axes)) return signature;
  const Varied sizes = dynamic_sizes(method);
  if (sizes.empty() || mark_varying_axes(graph, method, sizes, signature.outputs)) return signature;
  // A .pte does not say which axes of a dynamic input vary, so some of them may not.
  if (sizes.size() > 1 && std::ssize(sizes) <= kMaxRank) {
    for (const int64_t size : sizes) mark_varying_axes(graph, method, {size}, signature.outputs);
  }
  return signature;
}

}  // namespace penlight::runtime
