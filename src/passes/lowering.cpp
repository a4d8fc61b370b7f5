#include "passes/lowering.h"

#include "graph/ops.h"

namespace penlight::passes {

using namespace graph;

namespace {

Value pad(Value x, int64_t axis, int64_t before, int64_t after) {
  const auto zeros = [&](int64_t size) {
    Type type = x.type();
    type.shape[axis] = size;
    return full(x.graph(), type, 0);
  };
  return before + after == 0 ? x : concatenate({zeros(before), x, zeros(after)}, axis);
}

/// x with step - 1 zeros between its positions along the axis.
Value dilate(Value x, int64_t axis, int64_t step) {
  if (step == 1) return x;
  Shape shape = x.shape();
  shape[axis] *= step;
  const Value spaced = reshape(pad(unsqueeze(x, axis + 1), axis + 1, 0, step - 1), shape);
  return slice(spaced, axis, 0, shape[axis] - (step - 1));
}

}  // namespace

Value drop_stop_gradient(const Node& node) {
  return node.primitive == Primitive::stop_gradient ? node.operands[0] : Value();
}

Value expand_embed(const Node& node) {
  if (node.primitive != Primitive::embed) return {};
  auto [axis, start, step] = node.get<Range>();
  Value x = node.operands[0];
  if (step < 0) {
    start += (x.size(axis) - 1) * step;
    x = flip(x, axis);
  }
  x = dilate(x, axis, std::abs(step));
  return pad(x, axis, start, node.result().size(axis) - start - x.size(axis));
}

}  // namespace penlight::passes
