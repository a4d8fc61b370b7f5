#include "graph/normalization.h"

#include <algorithm>
#include <cmath>

#include "graph/checks.h"
#include "graph/elementwise.h"
#include "graph/quantization.h"
#include "graph/sources.h"
#include "graph/views.h"

namespace penlight::graph {
namespace {

Value along_axis(Primitive primitive, Value x, int64_t axis) {
  expect_type(x, DType::float32, "the input");
  return x.graph().add(primitive, {x}, AlongAxis{wrap_axis(axis, x.rank())}, {x.type()});
}

/// x less its largest element along the axis, so that no exponential overflows.
Value below_zero(Value x, int64_t axis) {
  return x.size() == 0 ? x : x - reduce(x, Reduction::maximum, {axis});
}

/// Fills in the mean and the variance.
Normalized statistics(Value x, const Axes& axes) {
  constexpr int64_t kSampleShare = 8;
  if (axes.size() < 2 || x.size(axes[0]) < kSampleShare) {
    const Value center = mean(x, axes);
    return {.mean = center, .variance = mean(power(x - center, 2), axes)};
  }
  // One pass in place of two: variance = E[d^2] - E[d]^2 for d = x - guess. The guess is the mean
  // of an eighth of the elements, so E[d]^2 stays below 16 variances and little cancels.
  const Value guess = mean(slice(x, axes[0], 0, x.size(axes[0]) / kSampleShare), axes);
  const Value distance = x - guess;
  const Value first = mean(distance, axes);
  const Value second = mean(distance * distance, axes);
  return {.mean = guess + first, .variance = maximum(second - first * first, 0)};
}

Value affine_operand(Value given, double absent, Value x) {
  if (!given) return scalar(x.graph(), absent);
  expect_type(given, DType::float32, "the weight and the bias");
  expect(broadcast_shapes(given.shape(), x.shape()) == x.shape(), "a weight or bias of shape ",
         given.shape(), " does not fit an input of shape ", x.shape());
  return given;
}

Value normalized(Value x, Value center, Value reciprocal, Value weight, Value bias) {
  const Value scale = reciprocal * weight;
  if (scale.size() == x.size()) return (x - center) * reciprocal * weight + bias;
  return x * scale + (bias - center * scale);
}

Value saturated(Value x, double lowest, double highest) {
  if (lowest != -INFINITY) x = maximum(x, lowest);
  return highest != INFINITY ? minimum(x, highest) : x;
}

}  // namespace

Value softmax(Value x, int64_t axis) { return along_axis(Primitive::softmax, x, axis); }
Value log_softmax(Value x, int64_t axis) { return along_axis(Primitive::log_softmax, x, axis); }

Normalized normalize(Value x, const Axes& axes, Value weight, Value bias, double epsilon) {
  expect_type(x, DType::float32, "the input");
  Normalized result = statistics(stop_gradient(x), axes);
  // A group of one does not depend on x; the rule would leave rounding noise over sqrt(epsilon).
  if (result.mean.size() == x.size()) x = stop_gradient(x);
  // The gradient rule accounts for how the second and third operands depend on the first.
  result.output = x.graph().add(Primitive::normalize,
                                {x, result.mean, rsqrt(result.variance + epsilon),
                                 affine_operand(weight, 1, x), affine_operand(bias, 0, x)},
                                {}, {x.type()});
  return result;
}

Value decomposition(const Node& node) {
  const Values& operands = node.operands;
  switch (node.primitive) {
    case Primitive::quantize:
    case Primitive::dequantize:
      return quantization_formula(node);
    case Primitive::saturate:
      return saturated(operands[0], operands[1].node().get<Scalar>().real,
                       operands[2].node().get<Scalar>().real);
    case Primitive::softmax: {
      const int64_t axis = node.get<AlongAxis>().axis;
      const Value weights = exp(below_zero(operands[0], axis));
      return weights * (1 / sum(weights, {axis}));
    }
    case Primitive::log_softmax: {
      const int64_t axis = node.get<AlongAxis>().axis;
      const Value shifted = below_zero(operands[0], axis);
      return shifted - log(sum(exp(shifted), {axis}));
    }
    case Primitive::normalize:
      return normalized(operands[0], operands[1], operands[2], operands[3], operands[4]);
    default:
      return {};
  }
}

}  // namespace penlight::graph
