// a = Q R, with Q = H_0 H_1 ... and H_k = I - tau_k v_k v_k^T. As in LAPACK, v_k is 1 at row k, and
// its later rows are stored below the diagonal of R.
#include <algorithm>

#include "aten/matrices/matrices.h"

namespace penlight::aten::matrices {
namespace {

Value reflected(Value x, Value column, Value tau, Value k) {
  const Value rows = row_numbers(column);
  const Value v = where(rows > k, column, cast(equal(rows, k), column.dtype()));
  return x - tau * v * sum(v * x, {-2});
}

Values reflections(Value a) {
  expect(a.rank() >= 2, "a matrix needs two dimensions");
  a = floating(a);
  const int64_t count = std::min(a.size(-2), a.size(-1));
  const auto step = [](const Values& carries, const Values&, Value k) {
    const Value x = carries[0];
    const Value rows = row_numbers(x);
    const Value columns = column_numbers(x);
    const Value column = column_at(x, k);
    const Value head = row_at(column, k);
    const Value length = p_norm(where(rows >= k, column, 0), 2, {x.rank() - 2});
    // Where only zeros lie below, LAPACK leaves the column alone.
    const Value is_done = equal(sum(where(rows > k, abs(column), 0), {-2}), 0);
    const Value beta = where(is_done, head, where(head < 0, length, -length));
    const Value tau = where(is_done, 0, (beta - head) / where(is_done, 1, beta));
    const Value v = column / where(is_done, 1, head - beta);
    const Value stored = where(rows > k, v, where(equal(rows, k), beta, column));
    return Values{where(columns > k, reflected(x, v, tau, k), where(equal(columns, k), stored, x)),
                  where(equal(column_numbers(carries[1]), k), tau, carries[1])};
  };
  const Value taus = unsqueeze(full_like(diagonal(a, 0, -2, -1), 0), -2);
  const Values done = repeat({a, taus}, {}, count, step);
  return {done[0], squeeze(done[1], -2)};
}

Value times_q(Value vectors, Value taus, Value x, bool from_left, bool is_transposed) {
  if (!from_left) return transposed(times_q(vectors, taus, transposed(x), true, !is_transposed));
  const auto step = [](const Values& y, const Values& q, Value k) {
    return Values{reflected(y[0], column_at(q[0], k), column_at(q[1], k), k)};
  };
  return repeat({with_batch_of(x, vectors)}, {vectors, unsqueeze(taus, -2)}, taus.size(-1), step,
                !is_transposed)[0];
}

Value columns_of_q(Value vectors, Value taus) {
  return times_q(vectors, taus, identity_like(vectors), true, false);
}

Values qr(Value a, std::string_view mode) {
  const Values h = reflections(a);
  const int64_t kept = mode == "complete" ? a.size(-2) : h[1].size(-1);
  const Value r = upper_part(slice(h[0], -2, 0, kept));
  Shape shape = a.shape();
  shape.back() = kept;
  const Value zeros = full(a.graph(), {r.dtype(), mode == "r" ? Shape{0} : shape}, 0);
  return {mode == "r" ? zeros : times_q(h[0], h[1], identity_like(zeros), true, false), r};
}

Values old_qr(Value a, bool is_reduced) { return qr(a, is_reduced ? "reduced" : "complete"); }

constexpr Operator kHouseholderRows[] = {
    op<reflections>("geqrf(self)"),
    op<times_q>("ormqr(self, input2, input3, left=True, transpose=False)"),
    op<columns_of_q>("linalg_householder_product(input, tau)"),
    op<columns_of_q>("orgqr(self, input2)"),
    op<qr>("linalg_qr(A, mode='reduced')"),
    op<old_qr>("qr(self, some=True)"),
};

}  // namespace

Table householder_operators() { return kHouseholderRows; }

}  // namespace penlight::aten::matrices
