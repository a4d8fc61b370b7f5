// The operators whose results' shapes depend on data.
#include "aten/tensor/selecting.h"

#include "aten/formulas.h"
#include "aten/tensor/tables.h"
#include "graph/limits.h"

namespace penlight::aten {

Value positions_of_true(Value mask) {
  const Value all = iota(mask.graph(), mask.size());
  const Value places = where(mask, scan(wide(mask), 0, Reduction::sum) - 1, -1);
  return scatter(full_like(all, 0), 0, places, all);
}

Value select_slices(Context& context, Value x, int64_t axis, Value mask) {
  return context.limit(take_slices(x, axis, positions_of_true(mask)), axis, sum(wide(mask)));
}

namespace selecting {
namespace {

Values coordinates_of_true(Value x) {
  Values coordinates(x.shape().size());
  Value rest = positions_of_true(flat(truth(x)));
  for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
    coordinates[axis] = apply(Function::remainder, rest, x.size(axis));
    rest = rest / x.size(axis);
  }
  if (x.rank() > 0) coordinates[0] = rest;
  return coordinates;
}

Value count_of_true(Value x) { return sum(wide(flat(truth(x)))); }

Value nonzero(Context& context, Value x) {
  Values columns = coordinates_of_true(x);
  for (Value& column : columns) column = unsqueeze(column, 1);
  const Value table =
      columns.empty() ? full(x.graph(), {DType::int64, {1, 0}}, 0) : concatenate(columns, 1);
  return context.limit(table, 0, count_of_true(x));
}

Values nonzero_by_axis(Context& context, Value x) {
  Values coordinates = coordinates_of_true(at_least_1d(x));
  for (Value& along_axis : coordinates) along_axis = context.limit(along_axis, 0, count_of_true(x));
  return coordinates;
}

Value masked_select(Context& context, Value x, Value mask) {
  const Shape shape = broadcast_shapes(x.shape(), mask.shape());
  return select_slices(context, flat(broadcast(x, shape)), 0, flat(broadcast(truth(mask), shape)));
}

/// The distinct slices along the axis, or elements if there is none; for each of x's, the place of
/// its like among those; and their counts. Unless it `sorts`, only neighbours count as alike.
/// What was not asked for is empty.
Values distinct(Context& context, Value given, std::optional<int64_t> axis, bool sorts,
                bool gives_inverse = true, bool gives_counts = true) {
  const Value x = stop_gradient(axis ? move_axis(at_least_1d(given), *axis, 0) : flat(given));
  const int64_t n = x.size(0);
  const Value rows = reshape(wide(x), {n, n == 0 ? 0 : x.size() / n});
  Value order = iota(x.graph(), n);
  check_unrolled_size(rows.size(1));
  for (int64_t column = sorts ? rows.size(1) : 0; column-- > 0;) {
    order = gather(order, 0, argsort(gather(slice_at(rows, 1, column), 0, order), 0, false));
  }
  const Value place = iota(x.graph(), n);
  const Value differs =
      not_equal(take_slices(rows, 0, order), take_slices(rows, 0, gather(order, 0, place - 1)));
  const Value starts = logical_or(equal(place, 0), squeeze(sum(wide(differs), {1}), 1) > 0);
  const Value ranks = scan(wide(starts), 0, Reduction::sum) - 1;
  const Value count = sum(wide(starts));

  const Value values = take_slices(x, 0, gather(order, 0, positions_of_true(starts)));
  const Value zeros = full_like(place, 0);
  const Value inverse = scatter(zeros, 0, order, ranks);
  const Value counts = scatter(zeros, 0, ranks, integer(x.graph(), 1), Reduction::sum);
  const Value none = full(x.graph(), {DType::int64, {0}}, 0);
  return {context.limit(axis ? move_axis(values, 0, *axis) : values, axis.value_or(0), count),
          !gives_inverse ? none
          : axis         ? inverse
                         : reshape(inverse, given.shape()),
          gives_counts ? context.limit(counts, 0, count) : none};
}

Values unique(Context& context, Value x, bool /*sorted*/, bool gives_inverse, bool gives_counts) {
  return distinct(context, x, std::nullopt, true, gives_inverse, gives_counts);
}

Values unique_without_counts(Context& context, Value x, bool sorted, bool gives_inverse) {
  return unique(context, x, sorted, gives_inverse, false);
}

Values unique_slices(Context& context, Value x, int64_t axis) {
  return distinct(context, x, axis, true);
}

Values unique_neighbours(Context& context, Value x, bool gives_inverse, bool gives_counts,
                         std::optional<int64_t> axis) {
  return distinct(context, x, axis, false, gives_inverse || axis, gives_counts || axis);
}

constexpr Operator kSelectingRows[] = {
    op<nonzero>("nonzero|argwhere(self)"),
    op<nonzero_by_axis>("nonzero_numpy(self)"),
    op<nonzero_by_axis>("where.default(condition)"),
    op<masked_select>("masked_select(self, mask)"),
    op<unique_without_counts>("_unique(self, sorted=True, return_inverse=False)"),
    op<unique>("_unique2(self, sorted=True, return_inverse=False, return_counts=False)"),
    op<unique_slices>(
        "unique_dim(self, dim, sorted=True, return_inverse=False, return_counts=False)"),
    op<unique_neighbours>(
        "unique_consecutive(self, return_inverse=False, return_counts=False, dim=None)"),
};

}  // namespace
}  // namespace selecting

Table selecting_operators() { return selecting::kSelectingRows; }

}  // namespace penlight::aten
