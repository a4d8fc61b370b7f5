// Tables of vectors, looked up singly or in bags.
#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/operands.h"

namespace penlight::aten::nn {
namespace {

double start_of(Reduction reduction) { return reduction == Reduction::sum ? 0 : -kInfinity; }

/// A float32 column with a one for each of the numbers.
Value ones_for(Value numbers) {
  return full(numbers.graph(), {DType::float32, {numbers.size(), 1}}, 1);
}

/// `count` rows, in each of which the rows of `values` with that target are combined. Targets are a
/// vector; one that names no row is left out.
Value combine_rows(Value values, Value targets, int64_t count,
                   Reduction reduction = Reduction::sum) {
  const Value rows =
      full(values.graph(), {values.dtype(), {count, values.size(1)}}, start_of(reduction));
  return scatter(rows, 0, unsqueeze(targets, 1), values, reduction);
}

/// How often each number below `count` occurs, as a float32 column.
Value occurrences(Value numbers, int64_t count) {
  return combine_rows(ones_for(numbers), flat(numbers), count);
}

/// For each index, the inverse of the number of times that it occurs.
Value inverse_frequency(Value indices, int64_t count) {
  return 1 / take_slices(occurrences(indices, count), 0, indices);
}

Value checked_rows(Context& context, Value table, Value indices) {
  expect(table.rank() == 2, "the table must have 2 axes, but has shape ", table.shape());
  return checked_indices(context, indices, table.size(0));
}

Value embedding(Context& context, Value table, Value indices, int64_t padding,
                bool scale_by_frequency) {
  indices = checked_rows(context, table, indices);
  Value rows = take_slices(table, 0, indices);
  if (scale_by_frequency)
    rows = stop_gradient(rows) + slope_only(rows, inverse_frequency(indices, table.size(0)));
  return padding < 0 ? rows
                     : where(unsqueeze(equal(indices, padding), -1), stop_gradient(rows), rows);
}

Value embedding_backward(Context& context, Value dy, Value indices, int64_t count, int64_t padding,
                         bool scale_by_frequency) {
  const Value rows = reshape(checked_indices(context, indices, count), {indices.size()});
  Value gradients = reshape(dy, {rows.size(), dy.size(-1)});
  if (scale_by_frequency) gradients = gradients * inverse_frequency(rows, count);
  return combine_rows(gradients, where(equal(rows, padding), -1, rows), count);
}

/// Shortens the named rows that are longer than the limit.
Value embedding_renorm(Context& context, Value table, Value indices, double limit, double p) {
  const Value named = occurrences(checked_rows(context, table, indices), table.size(0)) > 0;
  const Value length = p_norm(table, p, {1});
  return where(logical_and(named, length > limit), table * (limit / (length + 1e-7)), table);
}

enum class BagMode : uint8_t { sum, mean, max };

/// Whether the offsets are known to cut that many indices into bags of one size, as those that
/// PyTorch makes for a matrix of indices do.
bool are_even(Value offsets, int64_t bags, int64_t indices) {
  if (!offsets.is(Primitive::constant) || offsets.dtype() != DType::int64 || bags <= 0 ||
      indices == 0 || indices % bags != 0) {
    return false;
  }
  int64_t start = 0;
  for (const int64_t offset : offsets.node().get<Constant>().tensor.elements<int64_t>()) {
    if (offset != start) return false;
    start += indices / bags;
  }
  return true;
}

/// The last three results serve only PyTorch's own backward pass.
Values embedding_bag(Context& context, Value table, Value indices, Value offsets,
                     bool scale_by_frequency, int64_t mode_number, bool /*sparse*/, Value weights,
                     bool has_last_offset, int64_t padding) {
  expect(mode_number >= 0 && mode_number <= 2, "the mode must be 0, 1 or 2, not ", mode_number);
  expect(indices.rank() == 1 && offsets.rank() == 1, "the indices and the offsets must be vectors");
  refuse_if(scale_by_frequency, "scale_grad_by_freq");
  const auto mode = static_cast<BagMode>(mode_number);
  const int64_t count = offsets.size() - (has_last_offset ? 1 : 0);

  // An index is in the last bag that starts at or before it.
  indices = checked_rows(context, table, indices);
  const Value starts =
      occurrences(checked_indices(context, offsets, indices.size() + 1), indices.size());
  Value bags = scan(cast(squeeze(starts, 1), DType::int64), 0, Reduction::sum) - 1;
  if (padding >= 0) bags = where(equal(indices, padding), -1, bags);

  // Even bags need no scatter, so a private step can see that they stay apart.
  const bool is_even = are_even(offsets, count, indices.size());
  const auto combine = [&](Value values, Reduction reduction) {
    if (!is_even) return combine_rows(values, bags, count, reduction);
    if (padding >= 0)
      values = where(unsqueeze(equal(indices, padding), 1), start_of(reduction), values);
    const Shape by_bag = {count, indices.size() / count, values.size(1)};
    return squeeze(reduce(reshape(values, by_bag), reduction, {1}), 1);
  };
  const Value rows = take_slices(table, 0, indices);
  const Value sizes = combine(ones_for(indices), Reduction::sum);
  Value y = combine(affine(rows, along(weights, rows, 0), {}),
                    mode == BagMode::max ? Reduction::maximum : Reduction::sum);
  if (mode == BagMode::mean) y = y / maximum(sizes, 1);
  if (mode == BagMode::max) y = where(sizes > 0, y, 0);
  const Value bag_sizes = cast(squeeze(sizes, 1), DType::int64);
  return {y, bags, bag_sizes, bag_sizes};
}

/// Here a negative padding index counts from the end.
Values padded_bag(Context& context, Value table, Value indices, Value offsets,
                  bool scale_by_frequency, int64_t mode, bool sparse, Value weights,
                  bool has_last_offset, std::optional<int64_t> padding) {
  if (padding && *padding < 0) *padding += table.size(0);
  return embedding_bag(context, table, indices, offsets, scale_by_frequency, mode, sparse, weights,
                       has_last_offset, padding.value_or(-1));
}

Value one_hot(Context& context, Value labels, int64_t classes) {
  refuse_if(classes < 0, "one_hot without num_classes, whose shape depends on data,");
  const Value column = unsqueeze(checked_indices(context, labels, classes), -1);
  return cast(equal(column, iota(labels.graph(), classes)), DType::int64);
}

constexpr Operator kEmbeddingRows[] = {
    op<embedding>(
        "embedding(weight, indices, padding_idx=-1, scale_grad_by_freq=False, sparse=False)"),
    op<embedding_backward>("embedding_dense_backward(grad_output, indices, num_weights, "
                           "padding_idx, scale_grad_by_freq)"),
    op<embedding_renorm>("embedding_renorm(self, indices, max_norm, norm_type)"),
    op<embedding_bag>("embedding_bag|_embedding_bag|_embedding_bag_forward_only(weight, indices, "
                      "offsets, scale_grad_by_freq=False, mode=0, sparse=False, "
                      "per_sample_weights=None, include_last_offset=False, padding_idx=-1)"),
    op<padded_bag>("embedding_bag.padding_idx(weight, indices, offsets, scale_grad_by_freq, mode, "
                   "sparse, per_sample_weights?, include_last_offset, padding_idx?)"),
    op<one_hot>("one_hot(self, num_classes=-1)"),
};

}  // namespace

Table embedding_operators() { return kEmbeddingRows; }

}  // namespace penlight::aten::nn
