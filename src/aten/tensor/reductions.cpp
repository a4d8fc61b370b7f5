// Sums, extremes, moments and norms over some axes.
#include <algorithm>
#include <cmath>

#include "aten/formulas.h"
#include "aten/matrices/matrices.h"
#include "aten/operands.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace {

double count_of(Value x, const Axes& axes) {
  return static_cast<double>(element_count(permuted(x.shape(), axes)));
}

template <Reduction kReduction>
Value accumulate(Value x, const Axes& dims, bool keep, OptionalType dtype) {
  const DType type = dtype.value_or(wide_type(x.dtype()));
  const Axes axes = axes_of(x, dims);
  return cast(drop_axes(reduce(wide(dtype ? cast(x, type) : x), kReduction, axes), axes, keep),
              type);
}

constexpr auto total = accumulate<Reduction::sum>;

Value average(Value x, const Axes& dims, bool keep, OptionalType dtype) {
  return total(x, dims, keep, real_type(dtype.value_or(x.dtype()))) / count_of(x, axes_of(x, dims));
}

template <auto kReduce>
Value of_all(Value x, OptionalType dtype) {
  return kReduce(x, {}, false, dtype);
}

Value total_of_numbers(Value x, const Axes& dims, bool keep, OptionalType dtype) {
  return total(where(is_nan(x), 0, x), dims, keep, dtype);
}

Value average_of_numbers(Value x, const Axes& dims, bool keep) {
  return total_of_numbers(x, dims, keep, {}) / total(equal(x, x), dims, keep, DType::float32);
}

Value count_nonzero(Value x, const Axes& dims) { return total(truth(x), dims, false, {}); }

/// Here an empty list of axes reduces none.
template <bool kAll>
Value quantify(Value x, const std::optional<Axes>& dims, bool keep) {
  Value result = truth(x);
  if (!dims || !dims->empty()) {
    const Value count = total(kAll ? logical_not(result) : result, dims.value_or(Axes()), keep, {});
    result = kAll ? equal(count, 0) : count > 0;
  }
  return x.dtype() == DType::uint8 ? cast(result, DType::uint8) : result;
}

template <Reduction kReduction>
Value extreme(Value x, const Axes& dims, bool keep) {
  const Axes axes = axes_of(x, dims);
  return drop_axes(reduce(x, kReduction, axes), axes, keep);
}

Values both_extremes(Value x, const Axes& dims, bool keep) {
  return {extreme<Reduction::minimum>(x, dims, keep), extreme<Reduction::maximum>(x, dims, keep)};
}

/// The gradient goes to the one element that is named, even among ties.
template <Reduction kReduction>
Values extreme_and_position(Value x, int64_t dim, bool keep) {
  const Axes axes = axes_of(x, {dim});
  if (axes.empty()) return {x, integer(x.graph(), 0)};
  const Value position = position_of_extreme(x, axes[0], kReduction);
  return {drop_axes(gather(x, axes[0], position), axes, keep), drop_axes(position, axes, keep)};
}

template <Reduction kReduction>
Value extreme_position(Value x, std::optional<int64_t> dim, bool keep) {
  if (dim) return extreme_and_position<kReduction>(x, *dim, keep)[1];
  return reshape(position_of_extreme(flat(x), 0, kReduction), Shape(keep ? x.rank() : 0, 1));
}

Value log_sum_exp(Value x, const Axes& dims, bool keep) {
  x = floating(x);
  const Axes axes = axes_of(x, dims);
  if (x.size() == 0) return log(total(x, dims, keep, {}));
  const Value largest = reduce(stop_gradient(x), Reduction::maximum, axes);
  const Value shift = where(equal(abs(largest), kInfinity), 0, largest);
  return drop_axes(log(sum(exp(x - shift), axes)) + shift, axes, keep);
}

/// The variance or its root, and perhaps the mean.
template <bool kRoot, bool kWithMean>
Values spread(Value x, const Axes& dims, std::optional<double> correction, bool keep) {
  const Axes axes = axes_of(x, dims);
  const Value centre = average(x, dims, true, {});
  const double freedom = std::max(count_of(x, axes) - correction.value_or(1), 0.0);
  // The second term takes out the rounding of the first, so that a constant row has no spread.
  const Value rough = stop_gradient(centre);
  const Value deviation = x - (rough + average(stop_gradient(x) - rough, dims, true, {}));
  // The root is the graph's, so that a count which depends on data can be followed into it.
  const Value result =
      kRoot ? p_norm(deviation, 2, axes) / sqrt(scalar(x.graph(), freedom, deviation.dtype()))
            : sum(deviation * deviation, axes) / freedom;
  if (!kWithMean) return {drop_axes(result, axes, keep)};
  return {drop_axes(result, axes, keep), drop_axes(centre, axes, keep)};
}

template <bool kRoot, bool kWithMean>
Values spread_of_all(Value x, bool unbiased) {
  return spread<kRoot, kWithMean>(x, {}, unbiased ? 1 : 0, false);
}

Value vector_norm(Value x, std::optional<double> p, const Axes& dims, bool keep) {
  const Axes axes = axes_of(x, dims);
  return drop_axes(p_norm(floating(x), p.value_or(2), axes), axes, keep);
}

Value whole_norm(Value x, std::optional<double> p) { return vector_norm(x, p, {}, false); }

/// Of the matrix along two axes, its singular values reduced to one.
Value spectral_norm(Value x, Reduction reduction, const Axes& dims, bool keep) {
  const Axes axes = dims.empty() ? Axes{0, 1} : axes_of(x, dims);
  expect(axes.size() == 2 && (!dims.empty() || x.rank() == 2), "a matrix has two dimensions");
  const Value values = matrices::singular_values(move_axis(move_axis(x, axes[1], -1), axes[0], -2));
  Shape shape = x.shape();
  shape[axes[0]] = shape[axes[1]] = 1;
  return drop_axes(reshape(reduce(values, x.size() == 0 ? Reduction::sum : reduction, {-1}), shape),
                   axes, keep);
}

Value nuclear_norm(Value x, const Axes& dims, bool keep) {
  return spectral_norm(x, Reduction::sum, dims, keep);
}

Value whole_nuclear_norm(Value x, bool keep) { return nuclear_norm(x, {}, keep); }

Value named_norm(Value x, std::string_view order, const Axes& dims, bool keep) {
  return order == "nuc" ? nuclear_norm(x, dims, keep) : vector_norm(x, 2, dims, keep);
}

/// The largest or smallest singular value (order 2), or absolute sum of a column (1) or a row
/// (infinity).
Value matrix_norm(Value x, double order, const Axes& dims, bool keep) {
  expect(dims.size() == 2, "a matrix has two dimensions, not ", dims);
  const Reduction extreme = order > 0 ? Reduction::maximum : Reduction::minimum;
  if (std::abs(order) == 2) return spectral_norm(x, extreme, dims, keep);
  expect(std::abs(order) == 1 || std::isinf(order), "no matrix norm has the order ", order);
  const Axes axes = axes_of(x, dims);
  const Value sums = sum(abs(x), {dims[std::isinf(order) ? 1 : 0]});
  if (x.size() == 0) return total(sums, dims, keep, {});
  return drop_axes(reduce(sums, extreme, axes), axes, keep);
}

Value any_norm(Value x, std::optional<double> order, const Axes& dims, bool keep) {
  const Axes axes = dims.empty() ? identity_order(x.rank()) : dims;
  return order && axes.size() == 2 ? matrix_norm(x, *order, axes, keep)
                                   : vector_norm(x, order, dims, keep);
}

Value distance(Value a, Value b, double p) { return whole_norm(a - b, p); }

Value renorm(Value x, double p, int64_t axis, double limit) {
  const Value norm = p_norm(x, p, axes_except(x, axis));
  return x * where(norm > limit, limit / (norm + 1e-7), 1);
}

Value trace(Value x) { return total(diagonal(x, 0, 0, 1), {}, false, {}); }

constexpr Reduction kMax = Reduction::maximum;
constexpr Reduction kMin = Reduction::minimum;

constexpr Operator kReductionRows[] = {
    op<of_all<total>>("sum.default(self, dtype=None)"),
    op<total>("sum.dim_IntList(self, dim?, keepdim=False, dtype=None)"),
    op<sum_to>("sum_to_size(self, size)"),
    op<of_all<accumulate<Reduction::product>>>("prod.default(self, dtype=None)"),
    op<accumulate<Reduction::product>>("prod.dim_int(self, dim, keepdim=False, dtype=None)"),
    op<of_all<average>>("mean.default(self, dtype=None)"),
    op<average>("mean.dim(self, dim?, keepdim=False, dtype=None)"),
    op<total_of_numbers>("nansum(self, dim=None, keepdim=False, dtype=None)"),
    op<average_of_numbers>("nanmean(self, dim=None, keepdim=False, dtype=None)"),
    op<count_nonzero>("count_nonzero(self, dim=None)"),
    op<quantify<true>>("all(self, dim=None, keepdim=False)"),
    op<quantify<false>>("any(self, dim=None, keepdim=False)"),
    op<extreme<kMax>>("amax|max.default(self, dim=[], keepdim=False)"),
    op<extreme<kMin>>("amin|min.default(self, dim=[], keepdim=False)"),
    op<both_extremes>("aminmax(self, dim=None, keepdim=False)"),
    op<extreme_and_position<kMax>>("max.dim(self, dim, keepdim=False)"),
    op<extreme_and_position<kMin>>("min.dim(self, dim, keepdim=False)"),
    op<extreme_position<kMax>>("argmax(self, dim=None, keepdim=False)"),
    op<extreme_position<kMin>>("argmin(self, dim=None, keepdim=False)"),
    op<log_sum_exp>("logsumexp|special_logsumexp(self, dim, keepdim=False)"),
    op<spread_of_all<false, false>>("var.default(self, unbiased=True)"),
    op<spread_of_all<true, false>>("std.default(self, unbiased=True)"),
    op<spread_of_all<false, true>>("var_mean.default(self, unbiased=True)"),
    op<spread_of_all<true, true>>("std_mean.default(self, unbiased=True)"),
    op<spread<false, false>>("var.dim(self, dim?, unbiased=True, keepdim=False)"),
    op<spread<true, false>>("std.dim(self, dim?, unbiased=True, keepdim=False)"),
    op<spread<false, true>>("var_mean.dim(self, dim?, unbiased=True, keepdim=False)"),
    op<spread<true, true>>("std_mean.dim(self, dim?, unbiased=True, keepdim=False)"),
    op<spread<false, false>>("var.correction(self, dim=None, correction=None, keepdim=False)"),
    op<spread<true, false>>("std.correction(self, dim=None, correction=None, keepdim=False)"),
    op<spread<false, true>>("var_mean.correction(self, dim=None, correction=None, keepdim=False)"),
    op<spread<true, true>>("std_mean.correction(self, dim=None, correction=None, keepdim=False)"),
    op<vector_norm>("linalg_vector_norm(self, ord=2, dim=None, keepdim=False, dtype=None)"),
    op<vector_norm>(
        "norm.ScalarOpt_dim|norm.ScalarOpt_dim_dtype(self, p?, dim, keepdim=False, dtype=None)"),
    op<whole_norm>("norm.Scalar|norm.ScalarOpt_dtype(self, p?=2, dtype=None)"),
    op<whole_nuclear_norm>("nuclear_norm.default(self, keepdim=False)"),
    op<nuclear_norm>("nuclear_norm.dim(self, dim, keepdim=False)"),
    op<any_norm>("linalg_norm.default(self, ord=None, dim=None, keepdim=False, dtype=None)"),
    op<matrix_norm>(
        "linalg_matrix_norm.default(self, ord, dim=[-2,-1], keepdim=False, dtype=None)"),
    op<named_norm>("linalg_norm.ord_str(self, ord, dim=None, keepdim=False, dtype=None)"),
    op<named_norm>(
        "linalg_matrix_norm.str_ord(self, ord='fro', dim=[-2,-1], keepdim=False, dtype=None)"),
    op<distance>("dist(self, other, p=2)"),
    op<renorm>("renorm(self, p, dim, maxnorm)"),
    op<trace>("trace(self)"),
};

}  // namespace

Table reduction_operators() { return kReductionRows; }

}  // namespace penlight::aten
