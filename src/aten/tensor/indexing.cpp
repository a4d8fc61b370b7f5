// Reading elements at positions that tensors give.
#include <algorithm>
#include <utility>

#include "aten/formulas.h"
#include "aten/operands.h"
#include "aten/tensor/selecting.h"
#include "aten/tensor/subscripts.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace {

/// Whether these are x[arange(n), ...]: all are there, and the first takes each row for the same
/// row of the result.
bool keeps_rows(Value x, const Values& subscripts) {
  if (subscripts.size() < 2 || std::ranges::count(subscripts, Value()) > 0) return false;
  const Value first = subscripts[0];
  const Value base = first.is(Primitive::reshape) ? first.operand(0) : first;
  if (!base.is(Primitive::constant) || base.dtype() != DType::int64 || x.size() == 0 ||
      first.size() < 2 || first.size() != first.size(0) || first.size() != x.size(0) ||
      std::ranges::max(subscripts, {}, &Value::rank).rank() > first.rank()) {
    return false;
  }
  int64_t row = 0;
  return std::ranges::all_of(base.node().get<Constant>().tensor.elements<int64_t>(),
                             [&](int64_t number) { return number == row++; });
}

/// A gather within each row, from which a private step can see that examples do not mix.
Value index_within_rows(Context& context, Value x, Values subscripts) {
  const Value rows = std::exchange(subscripts[0], {});
  const Subscripted within(context, x, subscripts);
  Shape shape = broadcast_shapes(rows.shape(), within.positions.shape());
  Shape lines(within.table.shape().size(), 1);
  lines[0] = rows.size();
  lines[1] = element_count(shape) / rows.size();
  const Value taken = gather(within.table, 1, reshape(broadcast(within.positions, shape), lines));
  shape.insert(shape.end(), taken.shape().begin() + 2, taken.shape().end());
  return reshape(taken, shape);
}

Value index(Context& context, Value x, const Values& subscripts) {
  if (keeps_rows(x, subscripts)) return index_within_rows(context, x, subscripts);
  if (const std::optional<size_t> place = lone_mask(subscripts)) {
    const Value mask = truth(subscripts[*place]);
    const auto axis = static_cast<int64_t>(*place);
    expect(axis + mask.rank() <= x.rank() &&
               std::equal(mask.shape().begin(), mask.shape().end(), x.shape().begin() + axis),
           "a mask of shape ", mask.shape(), " does not fit shape ", x.shape());
    return select_slices(context, regroup(x, axis, mask.rank(), {mask.size()}), axis, flat(mask));
  }
  const Subscripted subscripted(context, x, subscripts);
  return take_slices(subscripted.table, subscripted.axis, subscripted.positions);
}

/// Where the mask is clear, the subscripts may be out of range.
Value masked_index(Context& context, Value x, Value mask, Values subscripts, Value fill) {
  for (size_t i = 0; i < subscripts.size(); ++i) {
    const int64_t size = x.size(static_cast<int64_t>(i));
    if (subscripts[i]) subscripts[i] = minimum(maximum(wide(subscripts[i]), -size), size - 1);
  }
  fill = converted(fill, x.dtype());
  refuse_if(lone_mask(subscripts).has_value(), "a mask among the indices");
  return where(truth(mask), index(context, x, subscripts), fill);
}

Value index_select(Context& context, Value x, int64_t axis, Value indices) {
  const Value table = at_least_1d(x);
  const Value picked =
      take_slices(table, axis, checked_indices(context, at_least_1d(indices), table.size(axis)));
  return x.rank() == 0 ? reshape(picked, {}) : picked;
}

/// Along the other axes, the indices may cover only the start of x.
Value gather_elements(Context& context, Value x, int64_t axis, Value indices) {
  if (indices.size() == 0) return full(x.graph(), {x.dtype(), indices.shape()}, 0);
  const Value positions = at_least_1d(indices);
  const Value table = corner(at_least_1d(x), positions.shape(), axis);
  return reshape(gather(table, axis, checked_indices(context, positions, table.size(axis))),
                 indices.shape());
}

Value take(Context& context, Value x, Value indices) {
  return take_slices(flat(x), 0, wrapped_indices(context, indices, x.size()));
}

Value take_along(Context& context, Value x, Value indices, std::optional<int64_t> axis) {
  if (!axis) return take(context, x, flat(indices));
  Shape shape = indices.shape();
  shape[wrap_axis(*axis, indices.rank())] = 1;
  return gather(broadcast(x, broadcast_shapes(x.shape(), shape)), *axis,
                wrapped_indices(context, indices, x.size(*axis)));
}

/// The coordinates of the first `count` elements that are not zero.
Value first_nonzeros(Value x, int64_t count, int64_t fill) {
  Graph& graph = x.graph();
  const Value found = reshape(truth(x), {x.size(), 1});
  const Value rows = where(found, scan(wide(found), 0, Reduction::sum) - 1, -1);
  Values coordinates = {full(graph, {DType::int64, {x.size(), 0}}, 0)};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    coordinates.push_back(reshape(positions(graph, x.shape(), axis), found.shape()));
  }
  return scatter(broadcast(integer(graph, fill), {count, x.rank()}), 0, rows,
                 concatenate(coordinates, 1));
}

constexpr Operator kIndexingRows[] = {
    op<index>("index.Tensor|_unsafe_index(self, indices?)"),
    op<masked_index>("_unsafe_masked_index(self, mask, indices?, fill)"),
    op<first_nonzeros>("nonzero_static(self, size, fill_value=-1)"),
    op<index_select>("index_select(self, dim, index)"),
    op<gather_elements>("gather(self, dim, index, sparse_grad=False)"),
    op<take>("take(self, index)"),
    op<take_along>("take_along_dim(self, indices, dim=None)"),
};

}  // namespace

Table indexing_operators() { return kIndexingRows; }

}  // namespace penlight::aten
