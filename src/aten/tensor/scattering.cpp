// Writing elements at positions that tensors give.
#include <algorithm>
#include <limits>

#include "aten/formulas.h"
#include "aten/operands.h"
#include "aten/recipe.h"
#include "aten/tensor/subscripts.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace {

Reduction reduction_named(std::string_view name) {
  if (name.empty()) return Reduction::none;
  if (name == "sum" || name == "add" || name == "mean") return Reduction::sum;
  if (name == "prod" || name == "multiply") return Reduction::product;
  expect(name == "amax" || name == "amin", "there is no reduction '", name, "'");
  return name == "amax" ? Reduction::maximum : Reduction::minimum;
}

/// The value that changes no result of the reduction.
Value identity_of(Reduction reduction, Value like) {
  Graph& graph = like.graph();
  if (reduction == Reduction::sum || reduction == Reduction::product) {
    return scalar(graph, reduction == Reduction::sum ? 0 : 1, like.dtype());
  }
  const int sign = reduction == Reduction::maximum ? -1 : 1;
  return is_floating(like.dtype()) ? scalar(graph, sign * kInfinity)
                                   : integer(graph, sign * std::numeric_limits<int64_t>::max());
}

/// `scatter` for every type and every reduction that PyTorch names.
Value combine(Value x, int64_t axis, Value indices, Value values, std::string_view name,
              bool include_self = true) {
  const Reduction reduction = reduction_named(name);
  values = converted(values, x.dtype());
  if (reduction == Reduction::none) return scatter(x, axis, indices, values);
  Value table = wide(x);
  if (!include_self) table = scatter(table, axis, indices, identity_of(reduction, table));
  Value result = scatter(table, axis, indices, wide(values), reduction);
  if (name == "mean") {
    const Value one = scalar(x.graph(), 1, table.dtype());
    const Value count =
        maximum(combine(full_like(table, 1), axis, indices, one, "sum", include_self), 1);
    // Integers are rounded down.
    result =
        (is_floating(x.dtype()) ? result : where(result < 0, result - count + 1, result)) / count;
  }
  return cast(result, x.dtype());
}

Value scatter_elements(Context& context, Value x, int64_t axis, Value indices, Value source,
                       std::string_view reduction, bool include_self) {
  if (indices.size() == 0) return x;
  const Value table = at_least_1d(x);
  indices = checked_indices(context, at_least_1d(indices), table.size(axis));
  if (source.rank() > 0) {
    source = slice(corner(source, indices.shape(), axis), axis, 0, indices.size(axis));
  }
  const Value covered = corner(blank(table), indices.shape(), axis);
  const Value result =
      combine(view_of(covered, table), axis, indices, source, reduction, include_self);
  return reshape(written_through(covered, table, result), x.shape());
}

Value scatter_add(Context& context, Value x, int64_t axis, Value indices, Value source) {
  return scatter_elements(context, x, axis, indices, source, "sum", true);
}

Value scatter_or_reduce(Context& context, Value x, int64_t axis, Value indices, Value source,
                        std::string_view reduction) {
  return scatter_elements(context, x, axis, indices, source, reduction, true);
}

/// The inverse of `take_slices`.
Value put_slices(Value x, int64_t axis, Value indices, Value values, std::string_view reduction,
                 bool include_self = true) {
  const Value table = at_least_1d(x);
  axis = axis_of(x, axis);
  Shape shape = table.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  while (values.rank() > std::ssize(shape)) values = squeeze(values, 0);
  values = regroup(broadcast(values, shape), axis, indices.rank(), {indices.size()});
  Shape line(table.rank(), 1);
  line[axis] = indices.size();
  return reshape(combine(table, axis, reshape(indices, line), values, reduction, include_self),
                 x.shape());
}

Value index_reduce(Context& context, Value x, int64_t axis, Value indices, Value source,
                   std::string_view reduction, bool include_self) {
  indices = checked_indices(context, at_least_1d(indices), at_least_1d(x).size(axis));
  return put_slices(x, axis, indices, source, reduction, include_self);
}

Value index_add(Context& context, Value x, int64_t axis, Value indices, Value source,
                double alpha) {
  return index_reduce(context, x, axis, indices, alpha == 1 ? source : source * alpha, "sum", true);
}

Value index_copy(Context& context, Value x, int64_t axis, Value indices, Value source) {
  return index_reduce(context, x, axis, indices, source, {}, true);
}

/// By a mask, so that a value's gradient counts a repeated index once.
Value index_fill(Context& context, Value x, int64_t axis, Value indices, Value value) {
  const Value table = at_least_1d(x);
  const Value none = full(x.graph(), {DType::boolean, {table.size(axis)}}, 0);
  const Value mask = put_slices(none, 0, wrapped_indices(context, indices, none.size()),
                                integer(x.graph(), 1), {});
  return reshape(where(along(mask, table, axis), converted(value, x.dtype()), table), x.shape());
}

Value put(Context& context, Value x, Value indices, Value source, bool accumulate) {
  return reshape(put_slices(flat(x), 0, wrapped_indices(context, indices, x.size()),
                            reshape(source, indices.shape()), accumulate ? "sum" : ""),
                 x.shape());
}

/// Slices of the source along the axis, in order, at the places where a flat mask is set; the
/// others are arbitrary. The mask must have from `fewest` places to as many as there are slices.
Value spread_by_mask(Context& context, Value source, int64_t axis, Value mask, int64_t fewest) {
  const int64_t count = source.size(axis);
  context.guard(check(
      sum(wide(mask)),
      {.lowest = fewest,
       .highest = count,
       .message = text(context.place(), ": the mask selects {} places for ", count, " values")}));
  return take_slices(source, axis, scan(wide(mask), 0, Reduction::sum) - 1);
}

Value masked_scatter(Context& context, Value x, Value mask, Value source) {
  const Shape shape = broadcast_shapes(x.shape(), mask.shape());
  const Value spread = spread_by_mask(context, flat(source), 0, flat(broadcast(mask, shape)), 0);
  return where(mask, reshape(spread, shape), x);
}

/// x[:, ..., mask] = values, where the mask starts at `axis`.
Value mask_put(Context& context, Value x, int64_t axis, Value mask, Value values, bool accumulate) {
  const int64_t trailing = x.rank() - axis - mask.rank();
  expect(trailing >= 0, "a mask of shape ", mask.shape(), " does not fit shape ", x.shape());
  values = converted(values, x.dtype());
  if (const int64_t places = values.rank() - trailing - 1; places >= 0) {
    const int64_t count = values.size(places);
    if (count != 1) values = spread_by_mask(context, values, places, flat(mask), count);
    values = regroup(values, places, 1, count == 1 ? Shape(mask.rank(), 1) : mask.shape());
  }
  mask = regroup(mask, mask.rank(), 0, Shape(trailing, 1));
  return reshape(where(mask, accumulate ? x + values : values, x), x.shape());
}

Value index_put(Context& context, Value x, const Values& subscripts, Value values,
                bool accumulate) {
  if (const std::optional<size_t> place = lone_mask(subscripts)) {
    return mask_put(context, x, static_cast<int64_t>(*place), truth(subscripts[*place]), values,
                    accumulate);
  }
  const Subscripted target(context, x, subscripts);
  return target.restored(
      put_slices(target.table, target.axis, target.positions, values, accumulate ? "sum" : ""));
}

constexpr Operator kScatteringRows[] = {
    op<scatter_or_reduce>("scatter.src|scatter.reduce(self, dim, index, src, reduce=None)"),
    op<scatter_or_reduce>(
        "scatter.value|scatter.value_reduce(self, dim, index, value, reduce=None)"),
    op<scatter_add>("scatter_add(self, dim, index, src)"),
    op<scatter_elements>("scatter_reduce(self, dim, index, src, reduce, include_self=True)"),
    op<index_reduce>("index_reduce(self, dim, index, source, reduce, include_self=True)"),
    op<index_add>("index_add(self, dim, index, source, alpha=1)"),
    op<index_copy>("index_copy(self, dim, index, source)"),
    op<index_fill>("index_fill(self, dim, index, value)"),
    op<index_put>("index_put|_unsafe_index_put(self, indices?, values, accumulate=False)"),
    op<put>("put(self, index, source, accumulate=False)"),
    op<masked_scatter>("masked_scatter(self, mask, source)"),
};

}  // namespace

Table scattering_operators() { return kScatteringRows; }

}  // namespace penlight::aten
