#include "passes/batch_last.h"

#include "graph/linear.h"
#include "kernels/convolution/batch_last.h"

namespace penlight::passes {

using namespace graph;

namespace {

constexpr int64_t kBatchLast[] = {1, 2, 3, 0};
constexpr int64_t kBatchFirst[] = {3, 0, 1, 2};

View batch_last(const View& image) {
  return dense(image.permuted({std::begin(kBatchLast), std::end(kBatchLast)}));
}

View batch_first(const View& image) {
  return image.permuted({std::begin(kBatchFirst), std::end(kBatchFirst)});
}

std::vector<View> batch_last_convolution(const Node& node, const std::vector<View>& operands) {
  const bool gives_filter = node.primitive == Primitive::convolution_filter_gradient;
  Sliding sliding = node.get<Sliding>();
  Type result = node.results[0];
  kernels::ConvolutionProblem layer = {operands[0].shape,
                                       gives_filter ? operands[1].shape : result.shape,
                                       sliding.window, sliding.groups};
  if (node.primitive == Primitive::convolution_input_gradient) std::swap(layer.input, layer.output);
  if (!is_by_image(node) && !kernels::prefers_batch_last(layer)) return {};

  sliding.batch_last = true;
  if (!gives_filter) result.shape = permuted(result.shape, kBatchLast);
  const Value left = batch_last(operands[0]).value();
  const Value right = (gives_filter ? batch_last(operands[1]) : dense(operands[1])).value();
  const View y = View::of(left.graph().add(node.primitive, {left, right}, sliding, {result}));
  return {gives_filter ? y : batch_first(y)};
}

/// A gradient follows its taps, which are the last operand.
std::vector<View> batch_last_pooling(const Node& node, const std::vector<View>& operands) {
  const View& leader = operands.back();
  if (leader.strides[0] != 1 ||
      !is_dense(permuted(leader.shape, kBatchLast), permuted(leader.strides, kBatchLast))) {
    return {};
  }
  const auto as_one_image = [](const Shape& x) { return Shape{1, x[1], x[2], x[3] * x[0]}; };
  Values images;
  for (const View& x : operands) {
    images.push_back(reshaped(batch_last(x), as_one_image(x.shape)).value());
  }
  std::vector<Type> types = node.results;
  for (Type& type : types) type.shape = as_one_image(type.shape);
  const Node& pooled = images[0].graph().add(node.primitive, images, node.attribute, types).node();

  std::vector<View> results;
  for (size_t i = 0; i < types.size(); ++i) {
    const Shape shape = permuted(node.results[i].shape, kBatchLast);
    results.push_back(batch_first(reshaped(View::of(pooled.result(i)), shape)));
  }
  return results;
}

}  // namespace

std::vector<View> lay_out_batch_last(const Node& node, const std::vector<View>& operands) {
  if (!std::holds_alternative<Sliding>(node.attribute)) return {};
  if (node.definition().flops != nullptr) return batch_last_convolution(node, operands);
  if (node.primitive == Primitive::integer_max_pool) return {};
  return batch_last_pooling(node, operands);
}

}  // namespace penlight::passes
