#include "train/privacy/examples.h"

#include <algorithm>

#include "graph/ops.h"

namespace penlight::train {

using namespace graph;
using Kind = Dependence::Kind;

namespace {

/// In place of the axis of a result, which is negative.
constexpr int64_t kPools = 0;
constexpr int64_t kMixes = 1;

int64_t elements_after(const Shape& shape, int64_t axis) {
  return element_count(std::span(shape).last(static_cast<size_t>(-axis - 1)));
}

/// The first axis of the operand must stay whole, and all the others within one of its positions.
int64_t through_strided(const Node& node, int64_t axis) {
  const Value x = node.operands[0];
  const Shape& shape = node.results[0].shape;
  const auto& [strides, offset] = node.get<Placement>();
  const int64_t row = elements_after(x.shape(), axis);
  if (row * x.size(axis) != x.size()) return kMixes;
  int64_t found = kMixes;
  int64_t lowest = offset;
  int64_t highest = offset;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    if (found == kMixes && strides[i] == row && shape[i] == x.size(axis)) {
      found = i - std::ssize(shape);
    } else {
      (strides[i] < 0 ? lowest : highest) += strides[i] * (shape[i] - 1);
    }
  }
  return lowest >= 0 && highest < row ? found : kMixes;
}

/// Where the results have the examples that an operand has along `axis`. On that axis, they take
/// turns with this period.
int64_t carried_axis(const Node& node, size_t operand, int64_t axis, int64_t period) {
  const Value x = node.operands[operand];
  const Value y = node.result();
  const auto kept_if = [&](bool holds) { return holds ? axis : kMixes; };
  const auto works_along_it = [&] { return node.get<AlongAxis>().axis == axis + x.rank(); };
  const auto has_whole_periods = [&](Value part) { return part.size(axis) % period == 0; };
  switch (node.primitive) {
    case Primitive::map:
    case Primitive::broadcast:
    case Primitive::stop_gradient:
    case Primitive::check:
    case Primitive::saturate:
    case Primitive::normalize:
    case Primitive::quantize:
    case Primitive::dequantize:
      return axis;
    case Primitive::permute:
      return inverse_order(node.get<Axes>())[axis + x.rank()] - x.rank();
    case Primitive::slice:
    case Primitive::pad: {
      const auto [along, start, step] = node.get<Range>();
      return kept_if(along != axis + x.rank() ||
                     (step == 1 && start % period == 0 && has_whole_periods(y)));
    }
    case Primitive::strided:
      return through_strided(node, axis);
    case Primitive::concatenate:
      return kept_if(std::ranges::all_of(node.operands, has_whole_periods));
    case Primitive::reduce:
      if (y.size(axis) == x.size(axis)) return axis;
      return node.get<Reduction>() == Reduction::sum ? kPools : kMixes;
    case Primitive::scan:
    case Primitive::argsort:
    case Primitive::softmax:
    case Primitive::log_softmax:
      return kept_if(!works_along_it());
    case Primitive::gather:
      return kept_if(operand == 1 || !works_along_it());
    case Primitive::scatter:
      if (!works_along_it()) return axis;
      return operand > 0 && node.get<AlongAxis>().reduction == Reduction::sum ? kPools : kMixes;
    case Primitive::matmul:
      return axis == (operand == 0 ? -1 : -2) ? kPools : axis;
    case Primitive::convolution:
    case Primitive::convolution_input_gradient:
      return kept_if(operand == 0 && axis == -4);
    case Primitive::convolution_filter_gradient:
      return axis == -4 ? kPools : kMixes;
    case Primitive::max_pool:
    case Primitive::max_pool_gradient:
    case Primitive::sum_pool:
    case Primitive::sum_pool_gradient:
      return kept_if(axis == -4 || axis == -1);
    case Primitive::attention:
    case Primitive::attention_gradient:
      return kept_if(axis <= -3);
    case Primitive::fourier:
      return kept_if(axis == -2);
    case Primitive::recurrence:
    case Primitive::recurrence_gradient:
    case Primitive::linear_cross_entropy:
      return kept_if(operand != 1 && axis == -2);  // The second operand is the weight.
    default:
      return kMixes;
  }
}

}  // namespace

Examples::Examples(const Values& inputs)
    : count_(inputs[0].size(0)), known_(inputs[0].graph().value_count()) {
  for (const Value x : inputs) {
    if (x.size() > 0) known_[x.id()] = {Kind::apart, x.size() / count_};
  }
}

void Examples::follow(const Values& roots) {
  if (roots.empty()) return;
  known_.resize(roots[0].graph().value_count());
  for (const Node* node : ancestors(roots)) {
    if (!node->operands.empty() && node->result().size() > 0) follow(*node);
  }
}

void Examples::follow(const Node& node) {
  const auto settle = [&](const Dependence& all) {
    std::fill_n(&known_[node.id], node.results.size(), all);
  };
  Dependence joined;
  bool has_apart = false;
  for (const Value x : node.operands) {
    has_apart = has_apart || of(x).kind == Kind::apart;
    if (of(x).kind > joined.kind) joined = of(x);
  }
  if (joined.kind == Kind::pooled && has_apart) joined.kind = Kind::mixed;
  if (joined.kind != Kind::apart || node.primitive == Primitive::reshape) return settle(joined);

  std::optional<ExampleAxis> carried;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (of(node.operands[i]).kind != Kind::apart) continue;
    ExampleAxis along = axis_of(node.operands[i]).value_or(ExampleAxis{kMixes});
    if (along.axis < 0) along.axis = carried_axis(node, i, along.axis, along.repeat * count_);
    if (along.axis == kMixes || carried.value_or(along) != along) {
      return settle({Kind::mixed, 0, &node});
    }
    carried = along;
  }
  const auto [axis, repeat] = carried.value_or(ExampleAxis());
  if (axis == kPools) return settle({Kind::pooled, 0, &node});
  for (size_t i = 0; i < node.results.size(); ++i) {
    known_[node.id + i] = {Kind::apart, repeat * elements_after(node.results[i].shape, axis)};
  }
}

std::optional<ExampleAxis> Examples::axis_of(Value x) const {
  if (of(x).kind != Kind::apart) return std::nullopt;
  const int64_t stride = of(x).stride;
  for (int64_t axis = -1; axis >= -x.rank(); --axis) {
    const int64_t inner = elements_after(x.shape(), axis);
    if (stride % inner == 0 && x.size(axis) % (stride / inner * count_) == 0) {
      return ExampleAxis{axis, stride / inner};
    }
  }
  return std::nullopt;
}

ExampleAxis Examples::pooled_axis(const Node& node, size_t operand) const {
  ExampleAxis along;
  for (const Value x : node.operands) along = axis_of(x).value_or(along);
  if (node.primitive == Primitive::matmul) along.axis = operand == 0 ? -1 : -2;
  return along;
}

bool Examples::would_keep_apart(const Node& node, size_t operand, int64_t axis) const {
  return node.primitive == Primitive::reshape || carried_axis(node, operand, axis, count_) < 0;
}

Value Examples::split(Value x, ExampleAxis along) const {
  const int64_t axis = along.axis + x.rank();
  Shape parted = x.shape();
  parted[axis] = along.repeat;
  parted.insert(parted.begin() + axis, {x.size(axis) / count_ / along.repeat, count_});
  Shape shape = x.shape();
  shape[axis] /= count_;
  shape.insert(shape.begin(), count_);
  return reshape(move_axis(reshape(x, parted), axis + 1, 0), shape);
}

Value Examples::scaled(Value x, ExampleAxis along, Value factors) const {
  const int64_t periods = x.size(along.axis) / count_ / along.repeat;
  Shape line(-along.axis, 1);
  line[0] = x.size(along.axis);
  return x * reshape(broadcast(unsqueeze(factors, 1), {periods, count_, along.repeat}), line);
}

}  // namespace penlight::train
