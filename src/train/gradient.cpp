#include "train/gradient.h"

#include <algorithm>

#include "graph/ops.h"

namespace penlight::train {

using namespace graph;

Values summands_of(Value x) {
  Values summands;
  for (Values pending = {x}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (next.is(Function::add)) {
      pending.insert(pending.end(), {next.operand(1), next.operand(0)});
    } else {
      summands.push_back(next);
    }
  }
  return summands;
}

namespace {

/// Whether x is the same all along its last axis.
bool repeats_column(Value x) {
  if (x.rank() == 0 || x.size(-1) == 1) return true;
  return (x.is(Primitive::broadcast) || x.is(Function::select)) &&
         std::ranges::all_of(x.node().operands, repeats_column);
}

}  // namespace

bool scatters_rows(Value term) {
  return term.is(Primitive::scatter) && uniform_value(term.operand(0)) == 0 &&
         term.node().get<AlongAxis>() == AlongAxis{0, Reduction::sum} &&
         repeats_column(term.operand(1));
}

Gradient by_rows(const Gradient& whole) {
  Values rows;
  Values values;
  for (const Value term : summands_of(whole.value)) {
    if (term.shape() != whole.value.shape() || !scatters_rows(term)) return whole;
    rows.push_back(slice(term.operand(1), 1, 0, 1));
    values.push_back(term.operand(2));
  }
  return {whole.weight, whole.parameter, concatenate(values, 0), concatenate(rows, 0)};
}

Gradient coalesced(const Gradient& gradient) {
  const Value rows = flat(gradient.rows);
  const Value order = argsort(rows, 0, /*descending=*/false);
  const Value sorted = gather(rows, 0, order);
  const Value place = iota(rows.graph(), rows.size());
  const Value repeats = logical_and(place > 0, equal(sorted, gather(sorted, 0, place - 1)));
  // Each row goes to the first place that its number has among the sorted ones.
  const Value first_place = scan(where(repeats, 0, place), 0, Reduction::maximum);
  const Value targets = unsqueeze(scatter(full_like(place, 0), 0, order, first_place), 1);
  return {gradient.weight, gradient.parameter,
          scatter(full_like(gradient.value, 0), 0, targets, gradient.value, Reduction::sum),
          unsqueeze(where(repeats, -1, sorted), 1)};
}

Gradient made_whole(const Gradient& gradient) {
  if (!gradient.is_by_rows()) return gradient;
  return {
      gradient.weight, gradient.parameter,
      scatter(full_like(gradient.parameter, 0), 0, gradient.rows, gradient.value, Reduction::sum)};
}

}  // namespace penlight::train
