#include "aten/nn/formulas.h"

#include <numeric>

namespace penlight::aten::nn {

Value relu(Value x) { return is_floating(x.dtype()) ? saturate(x, 0, kInfinity) : maximum(x, 0); }

Value log_sigmoid(Value x) { return minimum(x, 0) - apply(Function::log1p, exp(-abs(x))); }

Value at_least(Value x, double lowest) { return where(x < lowest, lowest, x); }

Value linear(Value x, Value weight, Value bias) {
  expect(
      x.rank() >= 1 && (weight.rank() == 1 || weight.rank() == 2) && x.size(-1) == weight.size(-1),
      "an input of shape ", x.shape(), " does not fit a weight of shape ", weight.shape());
  // All leading axes are the rows of one product, so the weight's gradient is one product too.
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  const Value rows = reshape(x, {element_count(shape), x.size(-1)});
  if (weight.rank() == 1) {
    return affine(reshape(matmul(rows, unsqueeze(weight, 1)), shape), {}, bias);
  }
  shape.push_back(weight.size(0));
  const Value product = matmul(rows, transposed(weight));
  return bias && bias.rank() > 1 ? reshape(product, shape) + bias
                                 : reshape(affine(product, {}, bias), shape);
}

Value affine(Value x, Value weight, Value bias) {
  const Value scaled = weight ? x * weight : x;
  return bias ? scaled + bias : scaled;
}

Value p_norm(Value x, double p, const Axes& axes) {
  if (p == 0) return sum(cast(not_equal(x, 0), DType::float32), axes);
  if (p == 1) return sum(abs(x), axes);
  if (p == kInfinity) return reduce(abs(x), Reduction::maximum, axes);
  if (p == -kInfinity) return reduce(abs(x), Reduction::minimum, axes);
  // A root is infinitely steep at zero, so zeros go round it.
  const auto raised = [](Value base, double exponent) {
    const Value zero = equal(base, 0);
    const Value safe = where(zero, 1, base);
    return where(zero, exponent > 0 ? 0 : kInfinity,
                 exponent == 0.5 ? sqrt(safe) : power(safe, exponent));
  };
  return raised(sum(p == 2 ? x * x : raised(abs(x), p), axes), 1 / p);
}

Value slope_only(Value x, Value slope) { return (x - stop_gradient(x)) * stop_gradient(slope); }

Value along(Value vector, Value x, int64_t axis) {
  if (!vector) return {};
  expect(vector.size() == x.size(axis), "expected ", x.size(axis),
         " weights for an input of shape ", x.shape(), ", found ", vector.size());
  Shape shape(x.rank() - wrap_axis(axis, x.rank()), 1);
  shape[0] = vector.size();
  return reshape(vector, shape);
}

Axes axis_range(int64_t first, int64_t end) {
  Axes axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Axes axes_except(Value x, int64_t axis) {
  Axes axes = identity_order(x.rank());
  axes.erase(axes.begin() + wrap_axis(axis, x.rank()));
  return axes;
}

Value regroup(Value x, int64_t first, int64_t count, const Shape& sizes) {
  expect(first >= 0 && first + count <= x.rank(), "the shape ", x.shape(), " has too few axes");
  Shape shape = x.shape();
  shape.erase(shape.begin() + first, shape.begin() + first + count);
  shape.insert(shape.begin() + first, sizes.begin(), sizes.end());
  return reshape(x, shape);
}

Value slice_at(Value x, int64_t axis, int64_t position) {
  return squeeze(slice(x, axis, position, 1), axis);
}

Value reduce_loss(Value losses, int64_t reduction) {
  if (reduction == kUnreduced) return losses;
  if (reduction == kSum) return sum(losses);
  expect(reduction == kMean, "the reduction must be 0, 1 or 2, not ", reduction);
  return sum(losses) / losses.size();
}

}  // namespace penlight::aten::nn
