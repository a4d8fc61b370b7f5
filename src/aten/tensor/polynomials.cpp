// Orthogonal polynomials, by their recurrences in float64. Each element may have its own degree.
#include "aten/formulas.h"
#include "aten/tensor/tables.h"
#include "graph/iteration.h"

namespace penlight::aten {
namespace {

enum class Family : uint8_t { t, u, v, w, hermite_h, hermite_he, laguerre, legendre };

/// p_(k + 1), from p_k and p_(k - 1), where p_0 = 1.
Value next_polynomial(Family family, Value x, Value k, Value last, Value before) {
  switch (family) {
    case Family::hermite_h:
      return 2 * (x * last - k * before);
    case Family::hermite_he:
      return x * last - k * before;
    case Family::laguerre:
      return ((2 * k + 1 - x) * last - k * before) / (k + 1);
    case Family::legendre:
      return ((2 * k + 1) * x * last - k * before) / (k + 1);
    default:
      // Chebyshev's four kinds differ only in p_-1.
      const Operand first = family == Family::t   ? Operand(x)
                            : family == Family::u ? 0
                            : family == Family::v ? 1
                                                  : -1;
      return 2 * x * last - where(equal(k, 0), first, before);
  }
}

/// As in PyTorch, no gradient passes.
Value polynomial_of(Context& context, Family family, Value x, Value degree) {
  constexpr int64_t kMostDegree = 1 << 20;
  const Shape shape = broadcast_shapes(x.shape(), degree.shape());
  const Value n = stop_gradient(truncate(cast(degree, DType::float64)));
  const Value first = broadcast(cast(n >= 0, DType::float64), shape);
  if (first.size() == 0) return first;
  const Value most = reshape(
      reduce(flat(where(n > 0, minimum(n, 2 * kMostDegree), 0)), Reduction::maximum, {0}), {});
  const Value steps =
      check(cast(most, DType::int64),
            {0, kMostDegree, ErrorCode::invalid_argument,
             text(context.place(), ": the degree is past the limit of ", kMostDegree)});
  Iteration loop({steps > 0, full_like(most, 0), first, first}, {}, {stop_gradient(x), n, most},
                 IterationBody::kOpenEnded);
  const Value k = loop.carries[1];
  const Value last = loop.carries[2];
  const Value next = next_polynomial(family, loop.invariants[0], k, last, loop.carries[3]);
  return loop.finish(
      {k + 1 < loop.invariants[2], k + 1, where(k < loop.invariants[1], next, last), last})[2];
}

template <Family kFamily, bool kShifted = false>
Value polynomial(Context& context, Value x, Value degree) {
  return cast(
      polynomial_of(context, kFamily,
                    kShifted ? 2 * cast(x, DType::float64) - 1 : cast(x, DType::float64), degree),
      promoted_to_floats({x, degree})[0].dtype());
}

constexpr Operator kPolynomialRows[] = {
    op<polynomial<Family::t>>("special_chebyshev_polynomial_t(x, n)"),
    op<polynomial<Family::u>>("special_chebyshev_polynomial_u(x, n)"),
    op<polynomial<Family::v>>("special_chebyshev_polynomial_v(x, n)"),
    op<polynomial<Family::w>>("special_chebyshev_polynomial_w(x, n)"),
    op<polynomial<Family::t, true>>("special_shifted_chebyshev_polynomial_t(x, n)"),
    op<polynomial<Family::u, true>>("special_shifted_chebyshev_polynomial_u(x, n)"),
    op<polynomial<Family::v, true>>("special_shifted_chebyshev_polynomial_v(x, n)"),
    op<polynomial<Family::w, true>>("special_shifted_chebyshev_polynomial_w(x, n)"),
    op<polynomial<Family::hermite_h>>("special_hermite_polynomial_h(x, n)"),
    op<polynomial<Family::hermite_he>>("special_hermite_polynomial_he(x, n)"),
    op<polynomial<Family::laguerre>>("special_laguerre_polynomial_l(x, n)"),
    op<polynomial<Family::legendre>>("special_legendre_polynomial_p(x, n)"),
};

}  // namespace

Table polynomial_operators() { return kPolynomialRows; }

}  // namespace penlight::aten
