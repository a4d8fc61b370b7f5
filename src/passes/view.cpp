#include "passes/view.h"

#include <algorithm>

#include "passes/axis_order.h"

namespace penlight::passes {

using namespace graph;

namespace {

View normalized(View view) {
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) view.strides[axis] = 0;
  }
  return view;
}

/// An order of the view's axes in which those that the shape merges follow each other. Each such
/// *run* goes where its longest axis lies in memory, so shuffled channels stay side by side.
Axes order_for_reshaping(const View& view, const Shape& shape) {
  std::vector<Axes> runs;
  View outline = {view.base};
  int64_t elements = 1;
  int64_t covered = 1;
  int64_t longest = 0;
  auto next = shape.begin();
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    if (elements == covered) {
      runs.emplace_back();
      outline.shape.push_back(1);
      outline.strides.push_back(longest = 0);
    }
    runs.back().push_back(axis);
    outline.shape.back() *= view.shape[axis];
    if (view.shape[axis] > longest) outline.strides.back() = view.strides[axis];
    longest = std::max(longest, view.shape[axis]);
    for (elements *= view.shape[axis]; covered < elements;) covered *= *next++;
  }
  Axes order;
  for (const int64_t run : memory_order({outline})) {
    order.insert(order.end(), runs[run].begin(), runs[run].end());
  }
  return order;
}

}  // namespace

Value base_of(Value operand) {
  return operand.is(Primitive::strided) ? operand.operand(0) : operand;
}

View View::of(Value value) {
  if (value.is(Primitive::strided)) {
    const auto& [strides, offset] = value.node().get<Placement>();
    return {value.operand(0), value.shape(), strides, offset};
  }
  return normalized({value, value.shape(), dense_strides(value.shape())});
}

Value View::value() const {
  if (shape == base.shape() && is_whole()) return base;
  return base.graph().add(Primitive::strided, {base}, Placement{strides, offset},
                          {{base.dtype(), shape}});
}

int64_t View::distinct_size() const {
  int64_t size = 1;
  for (int64_t axis = 0; axis < rank(); ++axis) size *= repeats(axis) ? 1 : shape[axis];
  return size;
}

bool View::is_whole() const {
  return offset == 0 && is_dense(shape, strides) && element_count(shape) == base.size();
}

View View::permuted(const Axes& order) const {
  return {base, penlight::permuted(shape, order), penlight::permuted(strides, order), offset};
}

View View::broadcast(const Shape& target) const {
  return {base, target, broadcast_strides(shape, strides, target), offset};
}

View View::sliced(const Range& range, int64_t length) const {
  View result = *this;
  result.offset += range.start * strides[range.axis];
  result.shape[range.axis] = length;
  result.strides[range.axis] *= length == 1 ? 0 : range.step;
  return result;
}

std::optional<View> View::reshaped(const Shape& target) const {
  std::optional<Strides> result = reshaped_strides(shape, strides, target);
  if (!result) return std::nullopt;
  return normalized({base, target, std::move(*result), offset});
}

View View::without_repeats(int64_t end) const {
  View result = *this;
  for (int64_t axis = 0; axis < end; ++axis) {
    if (repeats(axis)) result.shape[axis] = 1;
  }
  return result;
}

View copy_of(const View& view) {
  return View::of(view.base.graph().add(Primitive::map, {view.value()}, Function::cast,
                                        {{view.base.dtype(), view.shape}}));
}

View dense(const View& view) {
  return is_dense(view.shape, view.strides) ? in_memory(view) : copy_of(view);
}

View reshaped(const View& view, const Shape& shape) {
  if (const std::optional<View> result = view.reshaped(shape)) return *result;
  const Axes order = order_for_reshaping(view, shape);
  return reshaped(copy_of(view.permuted(order)).permuted(inverse_order(order)), shape);
}

View in_memory(View view) {
  if (view.base.is(Primitive::scalar)) view.base = copy_of(View::of(view.base)).base;
  return view;
}

View matrix(const View& view) {
  const int64_t rows = view.rank() - 2;
  const auto is_forward = [&](int64_t axis) {
    return view.shape[axis] == 1 || view.strides[axis] > 0;
  };
  const auto is_unit = [&](int64_t axis) {
    return view.shape[axis] == 1 || view.strides[axis] == 1;
  };
  if (is_forward(rows) && is_forward(rows + 1) && (is_unit(rows) || is_unit(rows + 1)) &&
      std::ranges::min(view.strides) >= 0) {
    return in_memory(view);
  }
  return copy_of(view.without_repeats(rows)).broadcast(view.shape);
}

}  // namespace penlight::passes
