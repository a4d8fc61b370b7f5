#include "train/privacy/separation.h"

#include <algorithm>
#include <cmath>

#include "graph/fourier.h"
#include "graph/ops.h"

namespace penlight::train {

using namespace graph;

namespace {

Shape after_count(int64_t count, Shape shape) {
  shape.insert(shape.begin(), count);
  return shape;
}

/// Puts axes of size 1 after the first, so that the others broadcast as they did without it.
Value with_rank(Value x, int64_t rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + 1, static_cast<size_t>(rank - x.rank()), 1);
  return reshape(x, shape);
}

Value filter_gradients(const Node& node, const Examples& examples) {
  const ExampleAxis along = examples.pooled_axis(node, 0);
  const int64_t count = examples.count();
  const int64_t groups = node.get<Sliding>().groups;
  const Value filter = node.result();
  const Value patches = examples.split(patches_of(node), {-6, along.repeat});
  const Value dy = examples.split(node.operands[1], along);
  if (filter.size(2) == 1 && filter.size(3) == groups) {
    return sum(patches * unsqueeze(unsqueeze(dy, 4), 4), {1, 2, 3});
  }
  if (node.operands[0].size(0) >= kFewestImagesApart) {
    const Value by_image =
        filter_gradients_by_image(node.operands[0], node.operands[1], node.get<Sliding>());
    return sum(examples.split(by_image, {-1, along.repeat}), {-1});
  }
  // For each example and group: [taps and inputs, places] by [places, outputs].
  const int64_t places = dy.size() / count / filter.size(3);
  const Value grouped = reshape(patches, {count, places, -1, groups, filter.size(2)});
  const Value left = reshape(move_axis(grouped, 3, 1), {count, groups, places, -1});
  const Value right = move_axis(reshape(dy, {count, places, groups, -1}), 2, 1);
  return move_axis(matmul(transposed(left), right), 1, 2);
}

/// Whether the node is not linear in a pooled tensor. One number, such as a mean square that a root
/// is taken of, still has a meaning for one example.
bool joins_statistics(const Node& node, const Examples& examples) {
  const Value y = node.result();
  const auto is_pooled = [&](size_t i) {
    return examples.of(y.operand(i)).kind == Dependence::Kind::pooled;
  };
  bool has_tensor = false;
  for (size_t i = 0; i < node.operands.size(); ++i)
    has_tensor |= is_pooled(i) && y.operand(i).size() > 1;
  if (!has_tensor || is_view(node) || y.is(Primitive::concatenate) || y.is(Function::add) ||
      y.is(Function::subtract) || y.is(Function::negate) || y.is(Function::cast)) {
    return false;
  }
  if (y.is(Function::multiply) || y.is(Primitive::matmul)) return is_pooled(0) && is_pooled(1);
  if (y.is(Function::divide)) return is_pooled(1) && y.operand(1).size() > 1;
  return !y.is(Primitive::reduce) || node.get<Reduction>() != Reduction::sum;
}

/// Of the same work on operands with a new first axis. Absent if there is none.
std::optional<Attribute> shifted_attribute(const Node& node) {
  Attribute attribute = node.attribute;
  if (auto* order = std::get_if<Axes>(&attribute)) {
    for (int64_t& axis : *order) ++axis;
    order->insert(order->begin(), 0);
  } else if (auto* range = std::get_if<Range>(&attribute)) {
    ++range->axis;
  } else if (auto* along = std::get_if<AlongAxis>(&attribute)) {
    ++along->axis;
  } else if (node.primitive != Primitive::map && node.primitive != Primitive::reduce &&
             node.primitive != Primitive::stop_gradient && node.primitive != Primitive::check &&
             node.primitive != Primitive::saturate) {
    return std::nullopt;
  }
  return attribute;
}

}  // namespace

Value patches_of(const Node& node) {
  const Window& window = node.get<Sliding>().window;
  const Value dy = node.operands[1];
  Value image = node.operands[0];
  for (const size_t i : {0, 1}) {
    const auto axis = static_cast<int64_t>(i + 1);
    const int64_t reach =
        (dy.size(axis) - 1) * window.stride[i] + (window.size[i] - 1) * window.dilation[i] + 1;
    const int64_t cut = std::clamp<int64_t>(-window.padding[i], 0, image.size(axis));
    const int64_t lead = std::max<int64_t>(window.padding[i], 0);
    image = slice(image, axis, cut, image.size(axis) - cut);
    image = pad(image, axis, std::max(reach, lead + image.size(axis)), lead);
  }
  const Strides steps = dense_strides(image.shape());
  return strided(
      image, {dy.size(0), dy.size(1), dy.size(2), window.size[0], window.size[1], image.size(3)},
      {steps[0], steps[1] * window.stride[0], steps[2] * window.stride[1],
       steps[1] * window.dilation[0], steps[2] * window.dilation[1], 1},
      0);
}

Value Separation::by_example(Value x) {
  const Shape shape = after_count(examples_.count(), x.shape());
  if (examples_.of(x).kind == Dependence::Kind::shared) return broadcast(x, shape);
  // With a stack of its own, since a weight that a long loop shares has a long chain of terms.
  for (Values pending = {x}; !pending.empty();) {
    const Value next = pending.back();
    const Node& node = next.node();
    const size_t depth = pending.size();
    for (const Value operand : node.operands) {
      const bool is_pooled = examples_.of(operand).kind == Dependence::Kind::pooled;
      if (is_pooled && !parts_.contains(operand.id())) pending.push_back(operand);
    }
    if (pending.size() > depth) continue;
    pending.pop_back();
    if (parts_.contains(next.id())) continue;
    parts_[next.id()] = reshape(examples_.pools(node) ? through_pooling(node) : after_pooling(node),
                                after_count(examples_.count(), next.shape()));
  }
  return parts_[x.id()];
}

Value Separation::through_pooling(const Node& node) {
  sums_.insert(node.id);
  const auto part = [&](size_t operand) {
    return with_rank(examples_.split(node.operands[operand], examples_.pooled_axis(node, operand)),
                     node.result().rank() + 1);
  };
  switch (node.primitive) {
    case Primitive::reduce:
      return sum_to(part(0), after_count(examples_.count(), node.results[0].shape));
    case Primitive::matmul:
      return matmul(part(0), part(1));
    case Primitive::scatter:
      return scatter(by_example(node.operands[0]), node.get<AlongAxis>().axis + 1, part(1), part(2),
                     Reduction::sum);
    default:
      return filter_gradients(node, examples_);
  }
}

Value Separation::after_pooling(const Node& node) {
  if (use_ != Use::gradient) {
    require(
        !joins_statistics(node, examples_), ErrorCode::unsupported,
        "a private step needs examples that do not mix, but the loss or an output is a function "
        "of statistics over the batch, of shape ",
        node.results[0].shape);
    if (const Value mean = as_mean(node)) return mean;
  }
  const Value y = node.result();
  if (std::ranges::any_of(node.operands, [&](Value x) { return is_sum(x); })) sums_.insert(y.id());
  if (y.is(Primitive::reshape)) return parts_[y.operand(0).id()];
  const Shape shape = after_count(examples_.count(), y.shape());
  const bool broadcasts = y.is(Primitive::map) || y.is(Primitive::saturate);
  Values operands;
  for (const Value x : node.operands) {
    const bool stays = broadcasts && examples_.of(x).kind == Dependence::Kind::shared;
    operands.push_back(stays ? x : with_rank(by_example(x), std::max(x.rank(), y.rank()) + 1));
  }
  if (y.is(Primitive::broadcast)) return broadcast(operands[0], shape);
  if (y.is(Primitive::matmul)) return matmul(operands[0], operands[1]);
  if (kHasFourier && y.is(Primitive::fourier)) {
    for (Value& part : operands) part = reshape(part, {-1, part.size(-1)});
    const Value all = fourier(operands, node.get<Scalar>().integer, y.size(2));
    return transposed(reshape(all, {2, examples_.count(), -1}), 0, 1);
  }
  const std::optional<Attribute> attribute = shifted_attribute(node);
  if (!attribute) {
    fail(ErrorCode::unsupported, "a private step cannot keep examples apart through '",
         node.definition().name, "' of a sum over the batch, or of a weight that trains");
  }
  return y.graph().add(node.primitive, operands, *attribute, {{y.dtype(), shape}});
}

Value Separation::as_mean(const Node& node) {
  const Value y = node.result();
  if (!y.is(Function::divide) || !is_sum(y.operand(0))) return {};
  const Value parts = with_rank(by_example(y.operand(0)), y.rank() + 1);
  if (is_sum(y.operand(1))) {
    // An example with nothing that counts, such as one whose label is ignored, has no loss.
    const Value weights = with_rank(by_example(y.operand(1)), y.rank() + 1);
    const Value is_idle = equal(weights, 0);
    return where(is_idle, 0, parts / where(is_idle, 1, weights));
  }
  if (use_ != Use::static_output) return {};
  const std::optional<double> divisor = known_number(y.operand(1));
  require(divisor.has_value(), ErrorCode::unsupported,
          "a private step cannot tell whether the loss is a sum or a mean over the batch; export "
          "the model with a dynamic batch size");
  const double terms = divisor.value_or(0) / static_cast<double>(examples_.count());
  return terms == std::round(terms) ? parts / terms : Value();
}

}  // namespace penlight::train
