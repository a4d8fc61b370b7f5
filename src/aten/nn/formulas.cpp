#include "aten/nn/formulas.h"

namespace penlight::aten::nn {

Value relu(Value x) { return is_floating(x.dtype()) ? saturate(x, 0, kInfinity) : maximum(x, 0); }

Value log_sigmoid(Value x) { return minimum(x, 0) - apply(Function::log1p, exp(-abs(x))); }

Value linear(Value x, Value weight, Value bias) {
  expect(
      x.rank() >= 1 && (weight.rank() == 1 || weight.rank() == 2) && x.size(-1) == weight.size(-1),
      "an input of shape ", x.shape(), " does not fit a weight of shape ", weight.shape());
  if (weight.rank() == 1) return affine(matrix_product(x, weight), {}, bias);
  // The bias is added to the rows of the one product, where its epilogue can take it.
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  const Value rows = reshape(x, {element_count(shape), x.size(-1)});
  shape.push_back(weight.size(0));
  const Value product = matmul(rows, transposed(weight));
  return bias && bias.rank() > 1 ? reshape(product, shape) + bias
                                 : reshape(affine(product, {}, bias), shape);
}

Value affine(Value x, Value weight, Value bias) {
  const Value scaled = weight ? x * weight : x;
  return bias ? scaled + bias : scaled;
}

Value reduce_loss(Value losses, int64_t reduction) {
  if (reduction == kUnreduced) return losses;
  if (reduction == kSum) return sum(losses);
  expect(reduction == kMean, "the reduction must be 0, 1 or 2, not ", reduction);
  return sum(losses) / losses.size();
}

}  // namespace penlight::aten::nn
