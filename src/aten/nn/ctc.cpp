// Connectionist temporal classification (Graves et al., 2006), unrolled over time.
//
// A path runs through the states blank, label 0, blank, label 1, ..., blank. Each step stays, moves
// on, or skips the blank between two different labels.
#include <algorithm>

#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/nn/windows.h"
#include "aten/operands.h"

namespace penlight::aten::nn {
namespace {

/// Stands for log(0). Minus infinity would make the differences in `log_sum` NaN.
constexpr double kImpossible = -1e30;

Value log_sum(const Values& terms) {
  Value largest = terms[0];
  for (const Value term : terms) largest = maximum(largest, term);
  largest = stop_gradient(largest);
  Value total;
  for (const Value term : terms) total = affine(exp(term - largest), {}, total);
  return largest + log(total);
}

/// Moves each row to the right.
Value delayed(Value x, int64_t steps) { return pad_with_zeros(x, 1, steps, -steps); }

/// The class of each state, as [batch, 2 * longest + 1]. Targets are padded rows, or one vector.
Value state_classes(Context& context, Value targets, Value lengths, int64_t blank,
                    const Shape& scores) {
  const int64_t longest =
      targets.rank() == 2 ? targets.size(1) : std::min(targets.size(), scores[0]);
  const Value place = positions(targets.graph(), {lengths.size(0), longest}, 1);
  if (targets.rank() != 2)
    targets = take_slices(targets, 0, scan(lengths, 0, Reduction::sum) - lengths + place);
  const Value labels = checked_indices(context, where(place < lengths, targets, blank), scores[2]);
  return embed(labels - blank, 1, 2 * longest + 1, 1, 2) + blank;
}

/// The logarithm of the probability of all paths that are in each state after a sample's last step.
Value forward_variables(Value x, Value classes, Value steps) {
  const Value emitted = maximum(gather(x, 2, unsqueeze(classes, 0)), kImpossible);
  const Value state = positions(x.graph(), classes.shape(), 1);
  const Value may_skip = logical_and(state >= 2, not_equal(classes, delayed(classes, 2)));
  Value alpha = where(equal(state, 0), 0, kImpossible);
  for (int64_t time = 0; time < x.size(0); ++time) {
    const Value arrived = log_sum({alpha, where(state >= 1, delayed(alpha, 1), kImpossible),
                                   where(may_skip, delayed(alpha, 2), kImpossible)});
    alpha = where(steps > time, arrived + slice_at(emitted, 0, time), alpha);
  }
  return alpha;
}

Value ctc_loss(Context& context, Value scores, Value targets, Value input_lengths,
               Value target_lengths, int64_t blank, int64_t reduction, bool zero_infinity) {
  const Value x = scores.rank() == 2 ? unsqueeze(scores, 1) : scores;
  expect(x.rank() == 3, "expected [time, batch, classes], found shape ", scores.shape());
  expect(blank >= 0 && blank < x.size(2), "the blank ", blank, " is not a class");
  const Shape column = {x.size(1), 1};
  const Value steps = reshape(checked_indices(context, input_lengths, x.size(0) + 1), column);
  const Value lengths =
      reshape(checked_indices(context, target_lengths, targets.size(-1) + 1), column);
  const Value classes =
      state_classes(context, cast(targets, DType::int64), lengths, blank, x.shape());
  const Value alpha = forward_variables(x, classes, steps);

  const auto ending_in = [&](Value state) {
    return where(logical_and(state >= 0, state < alpha.size(1)), gather(alpha, 1, state),
                 kImpossible);
  };
  const Value likelihood = log_sum({ending_in(lengths * 2), ending_in(lengths * 2 - 1)});
  // PyTorch's gradient has the probabilities added, a term that a log_softmax before it cancels.
  const Value is_live = positions(x.graph(), x.shape(), 0) < steps;
  const Value probabilities = exp(x);
  const Value excess = sum(where(is_live, probabilities - stop_gradient(probabilities), 0), {0, 2});
  Value losses = where(likelihood < kImpossible / 2, zero_infinity ? 0 : kInfinity,
                       squeeze(excess, 0) - likelihood);
  if (reduction == kMean) losses = losses / floating(maximum(lengths, 1));
  return reduce_loss(reshape(losses, scores.rank() == 2 ? Shape() : Shape{x.size(1)}), reduction);
}

Value ctc_loss_of_fixed_lengths(Context& context, Value scores, Value targets,
                                const Ints& input_lengths, const Ints& target_lengths,
                                int64_t blank, int64_t reduction, bool zero_infinity) {
  const auto as_value = [&](const Ints& list) {
    return constant(context.graph(),
                    core::Tensor::copy_of(DType::int64, {std::ssize(list)}, list.data()));
  };
  return ctc_loss(context, scores, targets, as_value(input_lengths), as_value(target_lengths),
                  blank, reduction, zero_infinity);
}

constexpr Operator kCtcRows[] = {
    op<ctc_loss>("ctc_loss.Tensor(log_probs, targets, input_lengths, target_lengths, blank=0, "
                 "reduction=1, zero_infinity=False)"),
    op<ctc_loss_of_fixed_lengths>("ctc_loss.IntList(log_probs, targets, input_lengths, "
                                  "target_lengths, blank=0, reduction=1, zero_infinity=False)"),
};

}  // namespace

Table ctc_operators() { return kCtcRows; }

}  // namespace penlight::aten::nn
