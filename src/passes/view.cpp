#include "passes/view.h"

namespace penlight::passes {

using namespace graph;

Value base_of(Value operand) {
  return operand.is(Primitive::strided) ? operand.operand(0) : operand;
}

View View::of(Value value) {
  if (value.is(Primitive::strided)) {
    const auto& [strides, offset] = value.node().get<Placement>();
    return {value.operand(0), value.shape(), strides, offset};
  }
  View view{value, value.shape(), dense_strides(value.shape())};
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) view.strides[axis] = 0;
  }
  return view;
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
  View result{base, target, strides, offset};
  result.strides.insert(result.strides.begin(), target.size() - shape.size(), 0);
  return result;
}

View View::sliced(const Range& range, int64_t length) const {
  View result = *this;
  result.offset += range.start * strides[range.axis];
  result.shape[range.axis] = length;
  result.strides[range.axis] *= length == 1 ? 0 : range.step;
  return result;
}

std::optional<View> View::reshaped(const Shape& target) const {
  View result{base, target, Strides(target.size()), offset};
  // From the innermost axis on, each new one takes its elements from a run of even stride.
  int64_t unread = rank();
  int64_t run = 1;
  int64_t stride = 0;
  for (size_t axis = target.size(); axis-- > 0;) {
    if (target[axis] == 1) continue;
    while (run % target[axis] != 0) {
      if (shape[--unread] == 1) continue;
      if (run == 1) stride = strides[unread];
      if (strides[unread] != stride * run) return std::nullopt;
      run *= shape[unread];
    }
    result.strides[axis] = stride;
    stride *= target[axis];
    run /= target[axis];
  }
  return result;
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

}  // namespace penlight::passes
