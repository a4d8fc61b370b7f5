// Losses that compare each element of a prediction with the same element of a target.
#include <numbers>

#include "aten/losses.h"
#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/operands.h"

namespace penlight::aten {
namespace nn {
namespace {

Value error(Value x, Value target) { return floating(x) - floating(target); }

Value squared_error(Value x, Value target, int64_t reduction) {
  const Value difference = error(x, target);
  return reduce_loss(difference * difference, reduction);
}

Value absolute_error(Value x, Value target, int64_t reduction) {
  return reduce_loss(abs(error(x, target)), reduction);
}

Value smooth_l1_loss(Value x, Value target, int64_t reduction, double beta) {
  if (beta == 0) return absolute_error(x, target, reduction);
  const Value size = abs(error(x, target));
  return reduce_loss(where(size < beta, size * size * (0.5 / beta), size - 0.5 * beta), reduction);
}

Value huber_loss(Value x, Value target, int64_t reduction, double delta) {
  return smooth_l1_loss(x, target, reduction, delta) * delta;
}

/// PyTorch bounds the logarithms and the slope, so that probabilities of 0 and 1 do no harm.
Value binary_cross_entropy(Value x, Value target, Value weight, int64_t reduction) {
  const Value p = stop_gradient(x);
  const Value losses =
      (target - 1) * maximum(apply(Function::log1p, -p), -100) - target * maximum(log(p), -100);
  const Value slope = (p - target) / maximum((1 - p) * p, 1e-12);
  return reduce_loss(affine(losses + slope_only(x, slope), weight, {}), reduction);
}

Value binary_cross_entropy_with_logits(Value x, Value target, Value weight, Value positive_weight,
                                       int64_t reduction) {
  const Value emphasis = positive_weight ? (positive_weight - 1) * target + 1 : Value();
  return reduce_loss(affine((1 - target) * x - affine(log_sigmoid(x), emphasis, {}), weight, {}),
                     reduction);
}

Value soft_margin_loss(Value x, Value target, int64_t reduction) {
  return reduce_loss(-log_sigmoid(x * floating(target)), reduction);
}

Value kl_divergence(Value x, Value target, int64_t reduction, bool is_log_target) {
  if (is_log_target) return reduce_loss(exp(target) * (target - x), reduction);
  return reduce_loss(target * (log(where(equal(target, 0), 1, target)) - x), reduction);
}

Value poisson_loss(Value x, Value target, bool is_log_input, bool is_full, double epsilon,
                   int64_t reduction) {
  target = floating(target);
  Value losses = is_log_input ? exp(x) - target * x : x - target * log(x + epsilon);
  if (is_full) {
    // Stirling's approximation of log(target!), for counts above 1.
    const Value count = where(target > 1, target, 1);
    losses =
        losses + where(target > 1,
                       count * log(count) - count + log(count * (2 * std::numbers::pi)) * 0.5, 0);
  }
  return reduce_loss(losses, reduction);
}

constexpr Operator kRegressionRows[] = {
    op<squared_error>("mse_loss(self, target, reduction=1)"),
    op<absolute_error>("l1_loss(self, target, reduction=1)"),
    op<smooth_l1_loss>("smooth_l1_loss(self, target, reduction=1, beta=1.0)"),
    op<huber_loss>("huber_loss(self, target, reduction=1, delta=1.0)"),
    op<binary_cross_entropy>("binary_cross_entropy(self, target, weight=None, reduction=1)"),
    op<binary_cross_entropy_with_logits>("binary_cross_entropy_with_logits(self, target, "
                                         "weight=None, pos_weight=None, reduction=1)"),
    op<soft_margin_loss>("soft_margin_loss(self, target, reduction=1)"),
    op<kl_divergence>("kl_div(self, target, reduction=1, log_target=False)"),
    op<poisson_loss>("poisson_nll_loss(input, target, log_input, full, eps, reduction)"),
};

/// Broadcasting [n] against [n, 1] would quietly train on n * n pairs, so a target must match.
Value matching(Value target, Value prediction) {
  expect(target.type() == prediction.type() && is_floating(target.dtype()), "the target is ",
         dtype_name(target.dtype()), " ", target.shape(), "; the loss takes float32 ",
         prediction.shape(), ", as the model's output is");
  return target;
}

}  // namespace

Table regression_operators() { return kRegressionRows; }

}  // namespace nn

Value mse_loss(Value prediction, Value target) {
  return nn::squared_error(prediction, nn::matching(target, prediction), nn::kMean);
}

Value l1_loss(Value prediction, Value target) {
  return nn::absolute_error(prediction, nn::matching(target, prediction), nn::kMean);
}

Value bce_with_logits_loss(Value scores, Value target, Value weight, Value positive_weight) {
  return nn::binary_cross_entropy_with_logits(scores, nn::matching(target, scores), weight,
                                              positive_weight, nn::kMean);
}

}  // namespace penlight::aten
