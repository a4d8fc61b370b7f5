// Copies that repeat, turn or mask the elements.
#include <algorithm>
#include <cmath>

#include "aten/formulas.h"
#include "aten/operands.h"
#include "aten/recipe.h"
#include "aten/tensor/tables.h"
#include "graph/limits.h"

namespace penlight::aten {
namespace {

Value flip_axes(Value x, const Axes& axes) {
  if (axes.empty()) return x;
  for (const int64_t axis : axes_of(x, axes)) x = flip(x, axis);
  return x;
}

Value flip_rows(Value x) { return flip(x, 0); }
Value flip_columns(Value x) { return flip(x, 1); }

Value rotate(Value x, int64_t turns, const Axes& axes) {
  expect(axes.size() == 2, "a rotation needs two dimensions, not ", axes);
  for (int64_t i = 0; i < (turns & 3); ++i) x = transposed(flip(x, axes[1]), axes[0], axes[1]);
  return x;
}

Value roll(Value x, const Ints& shifts, const Axes& axes) {
  if (x.size() <= 1) return x;
  if (axes.empty()) return reshape(roll(flat(x), shifts, {0}), x.shape());
  expect(shifts.size() == axes.size(), "shifts ", shifts, " do not match dimensions ", axes);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = x.size(axes[i]);
    const int64_t shift = (shifts[i] % size + size) % size;
    if (shift == 0) continue;
    x = concatenate({slice(x, axes[i], size - shift, shift), slice(x, axes[i], 0, size - shift)},
                    axes[i]);
  }
  return x;
}

/// Repeats the whole axis (`inner` is 0) or each of its elements (`inner` is 1).
Value repeat_along(Value x, int64_t axis, int64_t count, int64_t inner) {
  if (count == 1) return x;
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis + inner, count);
  return regroup(broadcast(unsqueeze(x, axis + inner), shape), axis, 2,
                 {element_count(Shape{count, x.size(axis)})});
}

Value tile(Value x, const Ints& counts) {
  while (x.rank() < std::ssize(counts)) x = unsqueeze(x, 0);
  int64_t axis = x.rank() - std::ssize(counts);
  for (const int64_t count : counts) x = repeat_along(x, axis++, count, 0);
  return x;
}

Value repeat_each(Value x, int64_t count, std::optional<int64_t> axis) {
  return repeat_along(axis ? x : flat(x), axis ? wrap_axis(*axis, x.rank()) : 0, count, 1);
}

/// Each position i, counts[i] times.
Value repeated_positions(Context& context, Value counts, std::optional<int64_t> total) {
  refuse_if(!total, "a call without output_size, where the shape depends on data,");
  counts = check(wide(counts),
                 {.highest = *total, .message = text(context.place(), ": {} is no valid count")});
  context.guard(
      check(sum(counts),
            {.lowest = *total,
             .highest = *total,
             .message = text(context.place(), ": the counts add up to {}, not to ", *total)}));
  const Value steps =
      scatter(full(context.graph(), {DType::int64, {*total}}, 0), 0,
              scan(counts, 0, Reduction::sum), integer(context.graph(), 1), Reduction::sum);
  return scan(steps, 0, Reduction::sum);
}

Value repeat_by(Context& context, Value x, Value counts, std::optional<int64_t> axis,
                std::optional<int64_t> total) {
  if (!axis) x = flat(x);
  counts = broadcast(counts, {x.size(axis.value_or(0))});
  return take_slices(x, axis.value_or(0), repeated_positions(context, counts, total));
}

/// column - row, for the matrices of x.
Value diagonal_numbers(Value x) {
  const Shape matrix = {x.size(-2), x.size(-1)};
  return positions(x.graph(), matrix, 1) - positions(x.graph(), matrix, 0);
}

Value lower_triangle(Value x, int64_t offset) { return where(diagonal_numbers(x) <= offset, x, 0); }
Value upper_triangle(Value x, int64_t offset) { return where(diagonal_numbers(x) >= offset, x, 0); }

Value fill_diagonal(Value x, Value value, bool wrap) {
  refuse_if(x.rank() != 2 || (wrap && x.size(0) > x.size(1)),
            "a diagonal that wraps, or has over two dimensions,");
  return where(equal(diagonal_numbers(x), 0), converted(value, x.dtype()), x);
}

template <bool kLower>
Value triangle_indices(Context& context, int64_t rows, int64_t columns, int64_t offset,
                       OptionalType dtype) {
  const int64_t count = element_count(Shape{rows, columns});
  graph::check_table_size(count);
  Ints pairs;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t number = i % columns - i / columns;
    if (kLower ? number <= offset : number >= offset)
      pairs.insert(pairs.end(), {i / columns, i % columns});
  }
  const auto table = core::Tensor::copy_of(DType::int64, {std::ssize(pairs) / 2, 2}, pairs.data());
  return cast(transposed(constant(context.graph(), table)), dtype.value_or(DType::int64));
}

Value embed_diagonal(Value x, int64_t offset, int64_t rows, int64_t columns) {
  expect(offset > -kMaxElements && offset < kMaxElements, "the offset ", offset, " is too large");
  const int64_t size = x.size(-1) + std::abs(offset);
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  const auto [first, second] =
      std::minmax({wrap_axis(rows, x.rank() + 1), wrap_axis(columns, x.rank() + 1)});
  expect(first != second, "a diagonal needs two different dimensions");
  shape.insert(shape.begin() + first, size);
  shape.insert(shape.begin() + second, size);
  const Value zeros = full(x.graph(), {x.dtype(), shape}, 0);
  return written_through(diagonal(blank(zeros), offset, rows, columns), zeros, x);
}

Value flat_diagonal(Value x, int64_t offset) { return embed_diagonal(flat(x), offset, 0, 1); }

Value to_or_from_diagonal(Value x, int64_t offset) {
  return x.rank() == 1 ? flat_diagonal(x, offset) : diagonal(x, offset, 0, 1);
}

constexpr Operator kRearrangingRows[] = {
    op<flip_axes>("flip(self, dims)"),
    op<flip_rows>("flipud(self)"),
    op<flip_columns>("fliplr(self)"),
    op<rotate>("rot90(self, k=1, dims=[0,1])"),
    op<roll>("roll(self, shifts, dims=[])"),
    op<tile>("tile(self, dims)"),
    op<tile>("repeat(self, repeats)"),
    op<repeat_each>("repeat_interleave.self_int(self, repeats, dim=None, output_size=None)"),
    op<repeat_by>("repeat_interleave.self_Tensor(self, repeats, dim=None, output_size=None)"),
    op<repeated_positions>("repeat_interleave.Tensor(repeats, output_size=None)"),
    op<lower_triangle>("tril(self, diagonal=0)"),
    op<upper_triangle>("triu(self, diagonal=0)"),
    op<triangle_indices<true>>("tril_indices(row, col, offset=0, dtype=None)"),
    op<triangle_indices<false>>("triu_indices(row, col, offset=0, dtype=None)"),
    op<embed_diagonal>("diag_embed(self, offset=0, dim1=-2, dim2=-1)"),
    op<fill_diagonal>("fill_diagonal_(self, fill_value, wrap=False)"),
    op<flat_diagonal>("diagflat(self, offset=0)"),
    op<to_or_from_diagonal>("diag(self, diagonal=0)"),
};

}  // namespace

Table rearranging_operators() { return kRearrangingRows; }

}  // namespace penlight::aten
