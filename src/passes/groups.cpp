#include "passes/groups.h"

#include <utility>

namespace penlight::passes {

using namespace graph;

namespace {

constexpr int64_t kLeastShrinking = 16;

/// The innermost axis and the one before it, if the first is short and those before both are long.
std::optional<std::pair<int64_t, int64_t>> group_axes(const Shape& shape) {
  constexpr int64_t kShortAxis = 128;
  constexpr int64_t kFewestPositions = 16;
  Axes axes;
  for (int64_t axis = std::ssize(shape); axis-- > 0 && axes.size() < 2;) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  if (axes.size() < 2 || shape[axes[0]] >= kShortAxis ||
      element_count(std::span(shape).first(axes[1])) < kFewestPositions) {
    return std::nullopt;
  }
  return std::pair(axes[0], axes[1]);
}

/// Whether a value with these sizes has one element for each group, and few beside `whole`.
bool is_per_group(const Shape& shape, const Shape& whole) {
  const auto axes = group_axes(whole);
  return axes && shape[axes->first] == 1 && shape[axes->second] > 1 &&
         element_count(shape) * whole[axes->first] * kLeastShrinking <= element_count(whole);
}

Shape with_whole_groups(Shape shape, const Shape& whole) {
  const int64_t axis = group_axes(whole).value_or(std::pair(0, 0)).first;
  shape[axis] = whole[axis];
  return shape;
}

}  // namespace

View spread_within_groups(const View& operand) {
  const View distinct = operand.without_repeats(operand.rank());
  if (operand.rank() > 0 && operand.strides.back() > 1 &&
      operand.distinct_size() * kLeastShrinking <= element_count(operand.shape)) {
    return copy_of(distinct).broadcast(operand.shape);
  }
  if (!is_per_group(distinct.shape, operand.shape)) return operand;
  const Shape shape = with_whole_groups(distinct.shape, operand.shape);
  return copy_of(distinct.broadcast(shape)).broadcast(operand.shape);
}

View reduced_but_within_groups(const Node& reduction, const View& operand, const Shape& result) {
  if (!is_per_group(result, operand.shape)) return operand;
  const Type partial{operand.base.dtype(), with_whole_groups(result, operand.shape)};
  return View::of(operand.base.graph().add(Primitive::reduce, {operand.value()},
                                           reduction.attribute, {partial}));
}

}  // namespace penlight::passes
