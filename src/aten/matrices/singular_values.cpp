// What follows from singular values, by one-sided Jacobi rotations. The vectors' signs are
// arbitrary, so no operator gives the vectors themselves.
#include <algorithm>
#include <bit>
#include <cmath>

#include "aten/matrices/matrices.h"

namespace penlight::aten::matrices {
namespace {

/// An orthogonal V for which the columns of a V are orthogonal. No gradient passes, and none needs
/// to: a singular value is stationary in its vector.
Value right_vectors(Value a) {
  const int64_t rows = a.size(-2);
  const int64_t count = a.size(-1);
  Shape shape = a.shape();
  shape[a.rank() - 2] = count;
  const Value identity = identity_like(full(a.graph(), {a.dtype(), shape}, 0));
  if (a.size() == 0) return identity;
  // Step k turns column j with column k - j, so `count` steps meet every pair.
  const auto step = [&](const Values& carries, const Values&, Value k) {
    const Value own = carries[0];
    const Value j = column_numbers(own);
    const Value partner = apply(Function::remainder, k + count - j, count);
    const Value other = take_slices(own, -1, partner);
    const auto dot = [&](Value x, Value y) { return sum(slice(x * y, -2, 0, rows), {-2}); };
    const Value squares = dot(own, own);
    const Value overlap = dot(own, other);
    const Value zeta = (take_slices(squares, -1, partner) - squares) / (2 * overlap);
    const Value side = where(equal(zeta, 0), cast(sign(partner - j), zeta.dtype()), sign(zeta));
    const Value tangent = where(equal(overlap, 0), 0, side / (abs(zeta) + sqrt(1 + zeta * zeta)));
    return Values{(own - tangent * other) * rsqrt(1 + tangent * tangent)};
  };
  const Value largest = reduce(abs(a), Reduction::maximum, {-2, -1});
  const Value scaled = stop_gradient(a / where(equal(largest, 0), 1, largest));
  const auto sweeps = static_cast<int64_t>(10 + std::bit_width(static_cast<uint64_t>(count)));
  const Value v = slice(repeat({concatenate({scaled, identity}, -2)}, {}, sweeps * count, step)[0],
                        -2, rows, count);
  return v * rsqrt(sum(v * v, {-2}));
}

Value sorted(Value x, bool descending) { return gather(x, -1, argsort(x, -1, descending)); }

/// Shifted to be positive, a symmetric matrix has its singular vectors for eigenvectors.
Value eigenvalues(Value given, std::string_view triangle) {
  const Value a = symmetric(triangle == "U" || triangle == "u" ? transposed(given) : given);
  // The shift narrows the relative gaps between the values, so it needs more digits.
  const Value shifted =
      cast(a, DType::float64) + identity_like(a) * p_norm(a, 2, {a.rank() - 2, a.rank() - 1});
  const Value v = cast(right_vectors(shifted), a.dtype());
  return sorted(squeeze(sum(v * matmul(a, v), {-2}), -2), false);
}

/// Which of [..., count] singular values pass both tolerances. Either may be absent.
Value are_significant(Value values, Value a, Value absolute, Value relative) {
  if (values.size() == 0) return values > 0;
  const auto lined_up = [&](Value x) { return unsqueeze(cast(x, values.dtype()), -1); };
  const double epsilon = values.dtype() == DType::float64 ? 0x1p-52 : 0x1p-23;
  const Value floor = absolute ? lined_up(absolute) : scalar(a.graph(), 0, values.dtype());
  const Value share = relative
                          ? lined_up(relative)
                          : cast(floor <= 0, values.dtype()) *
                                (epsilon * static_cast<double>(std::max(a.size(-2), a.size(-1))));
  return values > maximum(floor, share * reduce(values, Reduction::maximum, {-1}));
}

Value rank_of(Value a, Value absolute, Value relative, bool is_symmetric) {
  const Value values = singular_values(is_symmetric ? symmetric(a) : a);
  return squeeze(sum(wide(are_significant(values, a, absolute, relative)), {-1}), -1);
}

Value rank_above(Value a, Value absolute, bool is_symmetric) {
  return rank_of(a, absolute, scalar(a.graph(), 0), is_symmetric);
}

/// With the derivative of Golub and Pereyra (1973):
///
///   dp = -p da p + p p^T da^T (I - a p) + (I - p a) da^T p^T p
Value pseudoinverse(Value given, Value absolute, Value relative, bool is_symmetric) {
  if (given.size(-2) < given.size(-1))
    return transposed(pseudoinverse(transposed(given), absolute, relative, false));
  const Value a = stop_gradient(floating(given));
  const Value read = is_symmetric ? symmetric(a) : a;
  const Value v = right_vectors(read);
  const Value columns = matmul(read, v);
  const Value values = p_norm(columns, 2, {a.rank() - 2});
  const Value kept = unsqueeze(are_significant(squeeze(values, -2), a, absolute, relative), -2);
  const Value p = matmul(where(kept, v / values, 0), transposed(where(kept, columns / values, 0)));
  const Value change = transposed(floating(given) - a);
  const Value left = matmul(matmul(p, transposed(p)), change);
  const Value right = matmul(matmul(change, transposed(p)), p);
  return p - matmul(matmul(p, transposed(change)), p) + left - matmul(matmul(left, a), p) + right -
         matmul(matmul(p, a), right);
}

Value pseudoinverse_above(Value a, Value relative, bool is_symmetric) {
  return pseudoinverse(a, {}, relative, is_symmetric);
}

Value old_pseudoinverse(Value a, Value relative) { return pseudoinverse(a, {}, relative, false); }

Value condition_number(Value a, std::optional<double> order) {
  refuse_if(std::abs(order.value_or(2)) != 2, "a condition number in another norm than 2 or -2");
  const Value values = singular_values(a);
  if (values.size(-1) == 0) return squeeze(sum(values, {-1}), -1);
  const Value largest = slice_at(values, values.rank() - 1, 0);
  const Value least = slice_at(values, values.rank() - 1, values.size(-1) - 1);
  return order == -2 ? least / largest : largest / least;
}

constexpr Operator kSingularValueRows[] = {
    op<singular_values>("linalg_svdvals(A, driver=None)"),
    op<eigenvalues>("linalg_eigvalsh(self, UPLO='L')"),
    op<rank_of>("linalg_matrix_rank.atol_rtol_float(self, atol=None, rtol=None, hermitian=False)"),
    op<rank_of>(
        "linalg_matrix_rank.atol_rtol_tensor(input, atol=None, rtol=None, hermitian=False)"),
    op<rank_above>("linalg_matrix_rank.default(self, tol, hermitian=False)"),
    op<rank_above>("linalg_matrix_rank.tol_tensor(input, tol, hermitian=False)"),
    op<pseudoinverse>("linalg_pinv.atol_rtol_float|linalg_pinv.atol_rtol_tensor(self, atol=None, "
                      "rtol=None, hermitian=False)"),
    op<pseudoinverse_above>(
        "linalg_pinv.default|linalg_pinv.rcond_tensor(self, rcond, hermitian=False)"),
    op<old_pseudoinverse>("pinverse(self, rcond=1e-15)"),
    op<condition_number>("linalg_cond.default(self, p=None)"),
};

}  // namespace

Value singular_values(Value a) {
  a = floating(a.size(-2) < a.size(-1) ? transposed(a) : a);
  const Value v = right_vectors(a);
  const Value columns = matmul(a, v);
  const Value values = p_norm(columns, 2, {a.rank() - 2});
  // At zero any unit vector gives a subgradient. This one gives PyTorch's for a matrix of zeros.
  const Value at_zero = sum(slice(columns - stop_gradient(columns), -2, 0, v.size(-2)) * v, {-2});
  return sorted(squeeze(where(equal(values, 0), at_zero, values), -2), true);
}

Table singular_value_operators() { return kSingularValueRows; }

}  // namespace penlight::aten::matrices
