// a = L L^T, for a positive definite matrix.
#include "aten/matrices/matrices.h"

namespace penlight::aten::matrices {
namespace {

Values cholesky_checking(Context& context, Value a, bool is_upper, bool checks) {
  const auto step = [](const Values& carries, const Values&, Value k) {
    const Value x = carries[0];
    const Value column = column_at(x, k);
    const Value part = where(row_numbers(x) >= k, column, 0) / sqrt(row_at(column, k));
    const Value columns = column_numbers(x);
    return Values{
        where(columns > k, x - part * transposed(part), where(equal(columns, k), part, x))};
  };
  const Value lower = repeat({symmetric(is_upper ? transposed(a) : a)}, {}, a.size(-1), step)[0];
  const Value info = info_of(logical_not(diagonal(lower, 0, -2, -1) > 0));
  if (checks) require_no_info(context, info, "not positive definite");
  return {is_upper ? transposed(lower) : lower, info};
}

Value cholesky(Context& context, Value a, bool is_upper) {
  return cholesky_checking(context, a, is_upper, true)[0];
}

/// A round of refinement carries the gradient, which PyTorch gives to both triangles of the factor.
Value cholesky_solve(Value b, Value factor, bool is_upper) {
  const Value given = square(is_upper ? factor : transposed(factor));
  const Value fixed = upper_part(stop_gradient(given));
  const Value upper = fixed + (given - stop_gradient(given));
  const auto solved = [&](Value x) {
    return substitute(fixed, substitute(transposed(fixed), x, false), true);
  };
  const Value first = solved(stop_gradient(b));
  return first + solved(b - matmul(transposed(upper), matmul(upper, first)));
}

Value cholesky_inverse(Value factor, bool is_upper) {
  return cholesky_solve(identity_like(square(factor)), factor, is_upper);
}

constexpr Operator kCholeskyRows[] = {
    op<cholesky>("cholesky|linalg_cholesky(self, upper=False)"),
    op<cholesky_checking>("linalg_cholesky_ex(self, upper=False, check_errors=False)"),
    op<cholesky_solve>("cholesky_solve(self, input2, upper=False)"),
    op<cholesky_inverse>("cholesky_inverse(self, upper=False)"),
};

}  // namespace

Table cholesky_operators() { return kCholeskyRows; }

}  // namespace penlight::aten::matrices
