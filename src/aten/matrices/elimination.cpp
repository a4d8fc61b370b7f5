// Gaussian elimination with row exchanges: solving, inverses and determinants.
#include <algorithm>
#include <cmath>

#include "aten/matrices/matrices.h"

namespace penlight::aten::matrices {

Value substitute(Value a, Value b, bool is_upper, bool is_unit) {
  const Values given = promoted_to_floats({square(a), with_batch_of(b, a)});
  expect(a.size(-1) == b.size(-2), "shapes ", a.shape(), " and ", b.shape(), " make no system");
  const auto step = [&](const Values& carries, const Values& invariants, Value k) {
    const Value x = carries[0];
    const Value rows = row_numbers(x);
    const Value column = column_at(invariants[0], k);
    const Value solved = is_unit ? row_at(x, k) : row_at(x, k) / row_at(column, k);
    const Value is_open = is_upper ? rows < k : rows > k;
    return Values{
        where(is_open, x - where(is_open, column, 0) * solved, where(equal(rows, k), solved, x))};
  };
  return repeat({given[1]}, {given[0]}, a.size(-1), step, is_upper)[0];
}

namespace {

/// The order of x's rows once row k has changed places with another.
Value exchange(Value x, Value k, Value other) {
  const Value rows = row_numbers(x);
  return where(equal(rows, k), other, where(equal(rows, other), k, rows));
}

/// As LAPACK has them: L and U in one matrix; the row, from 1, that each changed places with; and
/// the first pivot that is zero.
Values factor(Value a, bool exchanges = true) {
  refuse_if(!exchanges, "pivot=False");
  expect(a.rank() >= 2, "a matrix needs two dimensions");
  const int64_t count = std::min(a.size(-2), a.size(-1));
  Shape shape = a.shape();
  shape[a.rank() - 2] = 1;
  shape.back() = count;
  const auto step = [](const Values& carries, const Values&, Value k) {
    const Value rows = row_numbers(carries[0]);
    const Value columns = column_numbers(carries[0]);
    const Value sizes = where(rows >= k, abs(column_at(carries[0], k)), -1);
    const Value best = position_of_extreme(sizes, sizes.rank() - 2, Reduction::maximum);
    const Value x = reordered(carries[0], exchange(carries[0], k, best));
    const Value pivot = row_at(column_at(x, k), k);
    const Value factors = column_at(x, k) / where(equal(pivot, 0), 1, pivot);
    const Value reduced =
        where(columns > k, x - factors * row_at(x, k), where(equal(columns, k), factors, x));
    return Values{where(rows > k, reduced, x),
                  where(equal(column_numbers(carries[1]), k), best + 1, carries[1])};
  };
  const Values done =
      repeat({floating(a), full(a.graph(), {DType::int64, shape}, 0)}, {}, count, step);
  return {done[0], cast(squeeze(done[1], -2), DType::int32),
          info_of(equal(diagonal(done[0], 0, -2, -1), 0))};
}

/// P, for which a = P L U.
Value permutation_of(Context& context, Value lu, Value pivots) {
  Shape shape = lu.shape();
  shape.back() = lu.size(-2);
  const Value others = unsqueeze(checked_indices(context, wide(pivots) - 1, lu.size(-2)), -2);
  const auto step = [](const Values& p, const Values& invariants, Value k) {
    return Values{reordered(p[0], exchange(p[0], k, column_at(invariants[0], k)))};
  };
  const Value first = identity_like(full(lu.graph(), {lu.dtype(), shape}, 0));
  return transposed(repeat({first}, {others}, pivots.size(-1), step)[0]);
}

Values unpack(Context& context, Value lu, Value pivots, bool gives_factors,
              bool gives_permutation) {
  const int64_t count = std::min(lu.size(-2), lu.size(-1));
  const Value left = slice(lu, -1, 0, count);
  const Value none = full(lu.graph(), {lu.dtype(), {0}}, 0);
  const Value p = gives_permutation ? permutation_of(context, lu, pivots) : none;
  if (!gives_factors) return {p, none, none};
  return {p, where(row_numbers(left) > column_numbers(left), left, identity_like(left)),
          upper_part(slice(lu, -2, 0, count))};
}

Values three_factors(Context& context, Value a, bool exchanges) {
  const Values lu = factor(a, exchanges);
  return unpack(context, lu[0], lu[1], true, true);
}

Values factor_checking(Context& context, Value a, bool exchanges, bool checks) {
  Values lu = factor(a, exchanges);
  if (checks) require_no_info(context, lu[2], "singular");
  return lu;
}

Values factor_regular(Context& context, Value a, bool exchanges) {
  return factor_checking(context, a, exchanges, true);
}

/// From the right, x a = b is a^T x^T = b^T.
Value solve_factored(Context& context, Value lu, Value pivots, Value b, bool from_left,
                     bool is_transposed) {
  if (!from_left)
    return transposed(solve_factored(context, lu, pivots, transposed(b), true, !is_transposed));
  const Value p = permutation_of(context, lu, pivots);
  if (is_transposed) {
    const Value flipped = transposed(lu);
    return matrix_product(p, substitute(flipped, substitute(flipped, b, false), true, true));
  }
  return substitute(lu, substitute(lu, matrix_product(transposed(p), b), false, true), true);
}

Value old_solve_factored(Context& context, Value b, Value lu, Value pivots) {
  return solve_factored(context, lu, pivots, b, true, false);
}

Values solve_checking(Context& context, Value a, Value b, bool from_left, bool checks) {
  const Values lu = factor_checking(context, square(a), true, checks);
  const bool has_vectors =
      b.rank() == 1 || b.shape() == Shape(a.shape().begin(), a.shape().end() - 1);
  const Value x =
      solve_factored(context, lu[0], lu[1], has_vectors ? unsqueeze(b, -1) : b, from_left, false);
  return {has_vectors ? squeeze(x, -1) : x, lu[2]};
}

Value solve(Context& context, Value a, Value b, bool from_left) {
  return solve_checking(context, a, b, from_left, true)[0];
}

Values inverse_checking(Context& context, Value a, bool checks) {
  return solve_checking(context, a, identity_like(square(a)), true, checks);
}

Value solve_triangle(Value a, Value b, bool is_upper, bool from_left, bool is_unit) {
  if (from_left) return substitute(a, b, is_upper, is_unit);
  return transposed(substitute(transposed(a), transposed(b), !is_upper, is_unit));
}

Values old_solve_triangle(Value b, Value a, bool is_upper, bool is_transposed, bool is_unit) {
  return {substitute(is_transposed ? transposed(a) : a, b, is_upper != is_transposed, is_unit),
          with_batch_of(a, b)};
}

Value tensor_inverse(Context& context, Value x, int64_t split) {
  expect(split > 0 && split <= x.rank(), "ind is ", split, " for shape ", x.shape());
  Shape shape = x.shape();
  const int64_t size = element_count(std::span(shape).first(static_cast<size_t>(split)));
  std::rotate(shape.begin(), shape.begin() + split, shape.end());
  return reshape(inverse(context, reshape(x, {size, size})), shape);
}

Value tensor_solve(Context& context, Value a, Value b, const Axes& last) {
  Axes order = identity_order(a.rank());
  for (const int64_t axis : last) {
    std::erase(order, wrap_axis(axis, a.rank()));
    order.push_back(axis);
  }
  a = permute(a, order);
  expect(b.rank() <= a.rank(), "shapes ", a.shape(), " and ", b.shape(), " make no system");
  return reshape(solve(context, reshape(a, {b.size(), b.size()}), flat(b), true),
                 {a.shape().begin() + b.rank(), a.shape().end()});
}

/// The pivots, each negated if its row changed places. The determinant is their product.
Value signed_pivots(Value a) {
  const Values lu = factor(square(a));
  const Value pivots = diagonal(lu[0], 0, -2, -1);
  return where(equal(wide(lu[1]) - 1, column_numbers(a)), pivots, -pivots);
}

Value product_of(Value x) { return squeeze(reduce(x, Reduction::product, {-1}), -1); }
Value determinant(Value a) { return product_of(signed_pivots(a)); }

Values sign_and_logarithm(Value a) {
  const Value pivots = signed_pivots(a);
  return {stop_gradient(product_of(sign(pivots))), squeeze(sum(log(abs(pivots)), {-1}), -1)};
}

Value log_determinant(Value a) {
  const Values parts = sign_and_logarithm(a);
  return where(parts[0] < 0, NAN, parts[1]);
}

/// e^a = (e^(a / 2^s))^(2^s), with s such that Taylor's series is short.
Value exponential(Value a) {
  constexpr int kMostSquarings = 40;
  constexpr int kDegree = 16;
  a = square(a);
  if (a.size() == 0) return a;
  const Value norm = reduce(sum(abs(stop_gradient(a)), {-2}), Reduction::maximum, {-1});
  const Value squarings = floor(maximum(log(norm) / log(full_like(norm, 2)) + 1, 0));
  const Value small = a / power(2, squarings);
  Value series = identity_like(a);
  for (int k = kDegree; k > 0; --k) series = identity_like(a) + matmul(small, series) / k;
  const auto step = [](const Values& y, const Values& counts, Value k) {
    return Values{where(cast(k, counts[0].dtype()) < counts[0], matmul(y[0], y[0]), y[0])};
  };
  return where(squarings > kMostSquarings, NAN,
               repeat({series}, {squarings}, kMostSquarings, step)[0]);
}

constexpr Operator kEliminationRows[] = {
    op<factor_regular>("linalg_lu_factor(A, pivot=True)"),
    op<factor_checking>("linalg_lu_factor_ex(A, pivot=True, check_errors=False)"),
    op<factor>("_lu_with_info(self, pivot=True, check_errors=True)"),
    op<three_factors>("linalg_lu(A, pivot=True)"),
    op<unpack>("lu_unpack(LU_data, LU_pivots, unpack_data=True, unpack_pivots=True)"),
    op<solve_factored>("linalg_lu_solve(LU, pivots, B, left=True, adjoint=False)"),
    op<old_solve_factored>("lu_solve(self, LU_data, LU_pivots)"),
    op<solve>("linalg_solve(A, B, left=True)"),
    op<solve_checking>("linalg_solve_ex(A, B, left=True, check_errors=False)"),
    op<solve_triangle>("linalg_solve_triangular(self, B, upper, left=True, unitriangular=False)"),
    op<old_solve_triangle>(
        "triangular_solve(self, A, upper=True, transpose=False, unitriangular=False)"),
    op<inverse>("linalg_inv(A)"),
    op<inverse>("inverse(self)"),
    op<inverse_checking>("linalg_inv_ex(A, check_errors=False)"),
    op<tensor_inverse>("linalg_tensorinv(self, ind=2)"),
    op<tensor_solve>("linalg_tensorsolve(self, other, dims=None)"),
    op<determinant>("linalg_det(A)"),
    op<determinant>("det(self)"),
    op<sign_and_logarithm>("linalg_slogdet(A)"),
    op<sign_and_logarithm>("slogdet(self)"),
    op<log_determinant>("logdet(self)"),
    op<exponential>("matrix_exp|linalg_matrix_exp(self)"),
};

}  // namespace

Value inverse(Context& context, Value a) { return inverse_checking(context, a, true)[0]; }

Table elimination_operators() { return kEliminationRows; }

}  // namespace penlight::aten::matrices
