// Losses over classes. Scores are [classes] or [batch, classes, ...].
//
// A label's score is picked by comparing class numbers, never by a gather: the gradient is then
// elementwise too, and no one-hot tensor is ever in memory.
#include "aten/losses.h"
#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/operands.h"
#include "graph/cross_entropy.h"

namespace penlight::aten {
namespace nn {
namespace {

int64_t class_axis(Value scores) {
  expect(scores.rank() > 0, "the scores have no axis of classes");
  return scores.rank() == 1 ? 0 : 1;
}

Value checked_labels(Value labels, int64_t lowest, int64_t classes) {
  return check(labels, {lowest, classes - 1, ErrorCode::invalid_argument,
                        text("the label {} is out of range; with ", classes,
                             " classes, labels run from 0 to ", classes - 1)});
}

/// The labels of some scores. All that they give keeps the class axis.
class Labels {
 public:
  Labels(Value scores, Value target, Value class_weights, std::optional<int64_t> ignored)
      : axis_(class_axis(scores)) {
    Shape shape = scores.shape();
    shape.erase(shape.begin() + axis_);
    expect(is_integer(target.dtype()), "labels must be integers, not ", dtype_name(target.dtype()));
    expect(target.shape() == shape || (shape.empty() && target.size() == 1),
           "the labels have shape ", target.shape(), "; scores of shape ", scores.shape(), " take ",
           shape);
    const Value given = unsqueeze(reshape(cast(target, DType::int64), shape), axis_);
    counted_ = ignored ? not_equal(given, *ignored)
                       : full(given.graph(), {DType::boolean, given.shape()}, 1);
    const int64_t classes = scores.size(axis_);
    const Value labels = checked_labels(where(counted_, given, 0), 0, classes);
    hits_ = label_hits(labels, axis_, classes);
    if (class_weights) weights_ = take_slices(reshape(class_weights, {classes}), 0, labels);
  }

  /// Whether each score is that of its sample's label.
  Value hits() const { return hits_; }

  Value pick(Value scores) const { return sum(where(hits_, scores, 0), {axis_}); }
  Value weigh(Value losses) const { return affine(losses, weights_, {}); }
  Value drop_ignored(Value losses) const { return where(counted_, losses, 0); }
  Value total_weight() const { return sum(weigh(cast(counted_, DType::float32))); }

  /// The mean is over the weights of the labels that count.
  Value combine(Value losses, int64_t reduction) const {
    const Value kept = squeeze(drop_ignored(losses), axis_);
    return reduction == kMean ? sum(kept) / total_weight() : reduce_loss(kept, reduction);
  }

 private:
  int64_t axis_;
  Value counted_;
  Value hits_;
  Value weights_;
};

Values nll_with_total_weight(Value x, Value target, Value weights, int64_t reduction,
                             int64_t ignored) {
  const Labels labels(x, target, weights, ignored);
  return {labels.combine(labels.weigh(-labels.pick(x)), reduction), labels.total_weight()};
}

Value nll(Value x, Value target, Value weights, int64_t reduction, int64_t ignored) {
  return nll_with_total_weight(x, target, weights, reduction, ignored)[0];
}

Value nll_backward(Value dy, Value x, Value target, Value weights, int64_t reduction,
                   int64_t ignored, Value total_weight) {
  const Labels labels(x, target, weights, ignored);
  if (reduction == kUnreduced) dy = unsqueeze(dy, class_axis(x));
  return where(labels.hits(),
               labels.drop_ignored(labels.weigh(reduction == kMean ? -dy / total_weight : -dy)), 0);
}

Value cross_entropy_with_probabilities(Value x, Value target, Value weights, int64_t reduction,
                                       double smoothing) {
  const int64_t axis = class_axis(x);
  expect(target.shape() == x.shape(), "the target is float32 ", target.shape(),
         "; the loss takes integer labels, or probabilities of shape ", x.shape());
  if (smoothing > 0)
    target = target * (1 - smoothing) + smoothing / static_cast<double>(x.size(axis));
  const Value terms = affine(log_softmax(x, axis) * target, along(weights, x, axis), {});
  return reduce_loss(-squeeze(sum(terms, {axis}), axis), reduction);
}

Value cross_entropy(Value x, Value target, Value weights, int64_t reduction, int64_t ignored,
                    double smoothing) {
  if (is_floating(target.dtype()))
    return cross_entropy_with_probabilities(x, target, weights, reduction, smoothing);
  const int64_t axis = class_axis(x);
  const Labels labels(x, target, weights, ignored);
  if (smoothing == 0) {
    return labels.combine(labels.weigh(label_loss(x, axis, labels.hits())), reduction);
  }
  const Value log_probabilities = log_softmax(x, axis);
  const Value losses = labels.weigh(-labels.pick(log_probabilities));
  const Value uniform = -mean(affine(log_probabilities, along(weights, x, axis), {}), {axis});
  return labels.combine(losses * (1 - smoothing) + uniform * smoothing, reduction);
}

Value multi_margin_loss(Value scores, Value target, double p, double margin, Value weights,
                        int64_t reduction) {
  const Value x = at_least_1d(scores);
  const Labels labels(x, target, weights, std::nullopt);
  const Value shortfall = where(labels.hits(), 0, relu(margin - labels.pick(x) + x));
  const Value losses = labels.weigh(mean(p == 1 ? shortfall : shortfall * shortfall, {-1}));
  return reduce_loss(reshape(losses, target.shape()), reduction);
}

/// A sample's labels end at the first -1. The second result marks their classes.
Values multilabel_margin_with_marks(Value scores, Value target, int64_t reduction) {
  const Value x = at_least_1d(scores);
  const Value given = checked_labels(reshape(target, x.shape()), -1, x.size(-1));
  const Value labels = where(scan(given, -1, Reduction::minimum) < 0, -1, given);
  const Value counts = scatter(full_like(x, 0), -1, labels, full_like(x, 1), Reduction::sum);
  const Value shortfall = relu(1 - unsqueeze(x, -1) + unsqueeze(x, -2)) * unsqueeze(counts, -1);
  const Value per_class = where(counts > 0, 0, squeeze(sum(shortfall, {-2}), -2));
  return {reduce_loss(squeeze(mean(per_class, {-1}), -1), reduction),
          reshape(minimum(counts, 1), target.shape())};
}

Value multilabel_margin_loss(Value scores, Value target, int64_t reduction) {
  return multilabel_margin_with_marks(scores, target, reduction)[0];
}

constexpr Operator kClassificationRows[] = {
    op<cross_entropy>("cross_entropy_loss(self, target, weight=None, reduction=1, "
                      "ignore_index=-100, label_smoothing=0.0)"),
    op<nll>("nll_loss|nll_loss2d|nll_loss_nd(self, target, weight=None, reduction=1, "
            "ignore_index=-100)"),
    op<nll_with_total_weight>(
        "nll_loss_forward|nll_loss2d_forward(self, target, weight?, reduction, ignore_index)"),
    op<nll_backward>("nll_loss_backward|nll_loss2d_backward(grad_output, self, target, weight?, "
                     "reduction, ignore_index, total_weight)"),
    op<multi_margin_loss>(
        "multi_margin_loss(self, target, p=1, margin=1, weight=None, reduction=1)"),
    op<multilabel_margin_loss>("multilabel_margin_loss(self, target, reduction=1)"),
    op<multilabel_margin_with_marks>("multilabel_margin_loss_forward(self, target, reduction)"),
};

}  // namespace

Table classification_operators() { return kClassificationRows; }

}  // namespace nn

Value cross_entropy_loss(Value scores, Value target, Value weight, int64_t ignored,
                         double smoothing) {
  return nn::cross_entropy(scores, target, weight, nn::kMean, ignored, smoothing);
}

Value nll_loss(Value log_probabilities, Value labels, Value weight, int64_t ignored) {
  return nn::nll(log_probabilities, labels, weight, nn::kMean, ignored);
}

}  // namespace penlight::aten
