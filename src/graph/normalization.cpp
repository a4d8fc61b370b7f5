#include "graph/normalization.h"

#include <cmath>

#include "core/selection.h"
#include "graph/checks.h"
#include "graph/elementwise.h"
#include "graph/sources.h"
#include "graph/views.h"

namespace penlight::graph {
namespace {

Value along_axis(Primitive primitive, Value x, int64_t axis) {
  expect_real(x, "the input");
  return x.graph().add(primitive, {x}, AlongAxis{wrap_axis(axis, x.rank())}, {x.type()});
}

/// Whether x is a convolution's result, with or without its bias, whose channels lie side by side.
bool is_convolved(Value x) {
  while (x.is(Primitive::permute) || x.is(Primitive::reshape) || x.is(Function::add)) {
    x = x.operand(0);
  }
  return x.is(Primitive::convolution);
}

/// A batch norm's, from a primitive that the convolution's kernel can take over.
Normalized channel_statistics(Value x) {
  Shape shape(x.shape().size(), 1);
  shape[1] = x.size(1);
  const Node& both = moments(move_axis(x, 1, -1)).node();
  return {.mean = reshape(both.result(0), shape), .variance = reshape(both.result(1), shape)};
}

/// Fills in the mean and the variance, from the distances d to a guess: the mean is guess + E[d]
/// and the variance E[d^2] - E[d]^2. E[d] also takes out the rounding of the guess, which would
/// otherwise pass for the spread of a constant row.
Normalized statistics(Value x, const Axes& axes) {
  // The mean of an eighth of the elements saves a pass over memory. E[d]^2 then stays below 16
  // variances, so little cancels.
  constexpr int64_t kSampleShare = 8;
  const bool samples = axes.size() >= 2 && x.size(axes[0]) >= kSampleShare;
  const Value guess =
      mean(samples ? slice(x, axes[0], 0, x.size(axes[0]) / kSampleShare) : x, axes);
  const Value distance = x - guess;
  const Value first = mean(distance, axes);
  const Value second = mean(distance * distance, axes);
  return {.mean = guess + first, .variance = maximum(second - first * first, 0)};
}

Value affine_operand(Value given, double absent, Value x) {
  if (!given) return scalar(x.graph(), absent, x.dtype());
  expect_real(given, "the weight and the bias");
  expect(broadcast_shapes(given.shape(), x.shape()) == x.shape(), "a weight or bias of shape ",
         given.shape(), " does not fit an input of shape ", x.shape());
  return cast(given, x.dtype());
}

}  // namespace

Value moments(Value x) {
  expect_type(x, DType::float32, "the input");
  const Type channels = {DType::float32, {x.size(-1)}};
  return x.graph().add(Primitive::moments, {x}, {}, {channels, channels});
}

Value softmax(Value x, int64_t axis) { return along_axis(Primitive::softmax, x, axis); }
Value log_softmax(Value x, int64_t axis) { return along_axis(Primitive::log_softmax, x, axis); }

Value safe_softmax(Value x, int64_t axis) {
  const Value masked = reduce(equal(x, -INFINITY), Reduction::minimum, {axis});
  return where(masked, 0, softmax(where(masked, 0, x), axis));
}

Normalized normalize(Value x, const Axes& axes, Value weight, Value bias, double epsilon) {
  expect_real(x, "the input");
  constexpr bool kHasMoments = is_selected("kernel.convolution");
  const bool is_by_channel = kHasMoments && x.dtype() == DType::float32 && x.size() > 0 &&
                             std::ssize(axes) + 1 == x.rank() && x.rank() > 2 && axes[0] == 0 &&
                             axes[1] == 2 && is_convolved(x);
  Normalized result =
      is_by_channel ? channel_statistics(stop_gradient(x)) : statistics(stop_gradient(x), axes);
  // The gradient rule accounts for how the second and third operands depend on the first.
  result.output = x.graph().add(Primitive::normalize,
                                {x, result.mean, rsqrt(result.variance + epsilon),
                                 affine_operand(weight, 1, x), affine_operand(bias, 0, x)},
                                {}, {x.type()});
  return result;
}

}  // namespace penlight::graph
