// Connectionist temporal classification: the loss of a text over all its alignments to the frames.
//
// The *states* are the text's labels with a blank before, between and after them. alpha[s] is the
// log probability of the paths that are in state s after the frames so far.
#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "graph/iteration.h"

namespace penlight::aten::nn {
namespace {

/// Stands for the logarithm of 0, whose gradients would be NaN.
constexpr double kImpossible = -1e30;

Value log_of_sum(const Values& logarithms) {
  Value largest = logarithms[0];
  for (const Value x : logarithms) largest = maximum(largest, x);
  largest = stop_gradient(largest);
  Value total;
  for (const Value x : logarithms) total = affine(exp(x - largest), {}, total);
  return log(total) + largest;
}

/// A column, from a tensor or a list of numbers.
Value checked_lengths(Context& context, const Values& given, int64_t batch, int64_t most,
                      const char* kind) {
  Values parts;
  for (const Value x : given) parts.push_back(reshape(cast(x, DType::int64), {x.size(), 1}));
  const Value lengths = concatenate(parts, 0);
  expect(lengths.size() == batch, "there are ", lengths.size(), " ", kind,
         " lengths for a batch of ", batch);
  return check(lengths,
               {0, most, kInvalid,
                text(context.place(), ": the ", kind, " length {} is not from 0 to ", most)});
}

/// [batch, 2 labels + 1], from padded rows or from texts that follow each other.
Value states_of(Context& context, Value targets, Value lengths, int64_t frames, int64_t blank,
                int64_t classes) {
  const int64_t batch = lengths.size();
  // A longer text fits no path.
  const int64_t longest = targets.rank() == 2 ? std::min(targets.size(1), frames) : frames;
  const Value state = positions(context.graph(), {batch, 2 * longest + 1}, 1);
  Value labels;
  if (targets.rank() == 2) {
    labels = gather(targets, 1, state / 2);
  } else {
    context.guard(
        check(sum(lengths),
              {targets.size(), targets.size(), kInvalid,
               text(context.place(),
                    ": the target lengths add up to {}, which is not the number of labels")}));
    labels = take_slices(targets, 0, scan(lengths, 0, Reduction::sum) - lengths + state / 2);
  }
  const Value is_label =
      logical_and(equal(apply(Function::remainder, state, 2), 1), state < lengths * 2);
  return checked_indices(context, where(is_label, labels, blank), classes);
}

Value ctc_loss(Context& context, Value given, Value targets, const Values& input_lengths,
               const Values& target_lengths, int64_t blank, int64_t reduction,
               bool zeroes_infinity) {
  expect((given.rank() == 2 || given.rank() == 3) && targets.rank() >= 1 && targets.rank() <= 2 &&
             is_integer(targets.dtype()) && given.size() > 0,
         "log probabilities of shape ", given.shape(), " do not fit targets of shape ",
         targets.shape());
  const Value x = given.rank() == 2 ? unsqueeze(given, 1) : given;
  const int64_t frames = x.size(0);
  const int64_t batch = x.size(1);
  targets = cast(given.rank() == 2 ? at_least_2d(targets) : targets, DType::int64);
  const Value ends = checked_lengths(context, input_lengths, batch, frames, "input");
  const Value lengths = checked_lengths(context, target_lengths, batch, targets.size(-1), "target");
  const Value states = states_of(context, targets, lengths, frames, blank, x.size(2));
  const Value state = positions(context.graph(), states.shape(), 1);
  const Value may_skip = logical_and(state >= 2, not_equal(states, gather(states, 1, state - 2)));
  const Value is_heard = positions(context.graph(), {frames, batch, 1}, 0) < ends;
  const Value heard = where(is_heard, x, 0);
  const Value emissions = at_least(gather(heard, 2, unsqueeze(states, 0)), kImpossible);

  const Value start = cast(where(equal(state, 0), 0, kImpossible), x.dtype());
  Iteration loop({start}, {emissions, is_heard}, {may_skip}, frames);
  const Value alpha = loop.carries[0];
  const auto from_before = [&](int64_t distance) {
    const Value none = full(loop.graph(), {alpha.dtype(), {batch, distance}}, kImpossible);
    return slice(concatenate({none, alpha}, 1), 1, 0, alpha.size(1));
  };
  const Value reached =
      log_of_sum({alpha, from_before(1), where(loop.invariants[0], from_before(2), kImpossible)});
  const Value last = loop.finish(
      {where(loop.slices[1], at_least(reached + loop.slices[0], kImpossible), alpha)})[0];

  const auto ending_in = [&](Value place) {
    const Value exists = logical_and(place >= 0, place < last.size(1));
    return where(exists, gather(last, 1, place), kImpossible);
  };
  const Value likelihood = log_of_sum({ending_in(lengths * 2), ending_in(lengths * 2 - 1)});
  // PyTorch adds the probabilities to the gradient, which a log_softmax before it takes out again.
  const Value extra = squeeze(
      sum(where(is_heard, slope_only(at_least(heard, kImpossible), exp(heard)), 0), {0, 2}), 0);
  const Value losses =
      where(likelihood < kImpossible / 2, zeroes_infinity ? 0 : kInfinity, extra - likelihood);
  if (reduction == kMean) return reduce_loss(losses / floating(maximum(lengths, 1)), kMean);
  return reduce_loss(reshape(losses, given.rank() == 2 ? Shape() : Shape{batch}), reduction);
}

constexpr Operator kAlignmentRows[] = {
    op<ctc_loss>("ctc_loss|penlight::ctc_loss(log_probs, targets, input_lengths, target_lengths, "
                 "blank=0, reduction=1, zero_infinity=False)"),
};

}  // namespace

Table alignment_operators() { return kAlignmentRows; }

}  // namespace penlight::aten::nn
