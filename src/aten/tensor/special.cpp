// The special functions. Few models have them, so they are short formulas in float64: integrals by
// the midpoint rule, which converges geometrically for these, and inverses by Newton's method.
#include <cmath>
#include <numbers>

#include "aten/formulas.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace special {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

Value precise(Value x) { return cast(x, DType::float64); }
Value erfc(Value x) { return apply(Function::erfc, x); }

template <Value kFunction(Value)>
Value in_float64(Value x) {
  return cast(kFunction(precise(x)), floating(x).dtype());
}

/// 0.5, 1.5, ..., along a new last axis.
Value midpoints(Value x, int64_t count) { return precise(iota(x.graph(), count)) + 0.5; }
Value total(Value terms) { return squeeze(sum(terms, {-1}), -1); }

// ---- The normal distribution ----

Value entropy(Value x) { return where(x < 0, -kInfinity, -x * log(where(equal(x, 0), 1, x))); }

Value scaled_erfc(Value x) {
  const Value is_far = x > 25;
  const Value near = where(is_far, 0, x);
  const Value far = where(is_far, x, 25);
  const Value w = 0.5 / (far * far);
  return where(is_far, (1 - w * (1 - 3 * w * (1 - 5 * w))) / (far * std::sqrt(pi)),
               exp(near * near) * erfc(near));
}

Value log_normal_probability(Value x) {
  const Value below = where(x < 0, x, 0) / -sqrt2;
  const Value above = where(x < 0, 0, x) / sqrt2;
  return where(x < 0, log(scaled_erfc(below) / 2) - below * below,
               apply(Function::log1p, erfc(above) / -2));
}

/// The last step is the one that a gradient passes.
Value normal_quantile(Value p) {
  const Value tail = where(p < 0.5, p, 1 - p);
  const Value wanted = log(tail);
  Value z = where(tail > 0.4, 0, -sqrt(-2 * wanted));
  for (int step = 0; step < 7; ++step) {
    z = stop_gradient(z);
    z = z + (wanted - log_normal_probability(z)) * scaled_erfc(z / -sqrt2) * std::sqrt(pi / 2);
  }
  return where(equal(tail, 0), -kInfinity, z) * where(p < 0.5, 1, -1);
}

Value inverse_erf(Value y) {
  const Value x = stop_gradient(normal_quantile((1 + y) / 2)) / sqrt2;
  const Value near = where(abs(y) < 1e-8, 0, x);
  return where(equal(abs(y), 1), x,
               near + (y - erf(near)) * exp(near * near) * (std::sqrt(pi) / 2));
}

// ---- Gamma and zeta ----

Value multivariate_log_gamma(Value x, int64_t count) {
  expect(count >= 1, "p must be at least 1");
  const Value terms =
      apply(Function::lgamma, unsqueeze(precise(x), -1) - precise(iota(x.graph(), count)) / 2);
  const auto pairs = static_cast<double>(count) * static_cast<double>(count - 1);
  return cast(total(terms) + pairs / 4 * std::log(pi), floating(x).dtype());
}

/// The sum of (q + k)^-s for q > 0, with its tail by Euler and Maclaurin.
Value zeta_of_positive(Value s, Value q) {
  constexpr int kTerms = 16;
  const Value end = q + kTerms;
  const Value w = 1 / (end * end);
  const Value corrections =
      s / (12 * end) * (1 - (s + 1) * (s + 2) * w / 60 * (1 - (s + 3) * (s + 4) * w / 42));
  return total(power(unsqueeze(q, -1) + precise(iota(q.graph(), kTerms)), -unsqueeze(s, -1))) +
         power(end, -s) * (end / (s - 1) + 0.5 + corrections);
}

Value zeta(Value exponent, Value offset) {
  const DType dtype = promoted_to_floats({exponent, offset})[0].dtype();
  const Value s = precise(exponent);
  const Value q = precise(offset);
  // Below zero s must be whole, and the negative terms mirror some of a positive series.
  const Value below = where(q > 0, -0.5, q);
  const Value fraction = below - floor(below);
  const Value mirrored = power(-1, where(q > 0, 2, s)) *
                         (zeta_of_positive(s, 1 - fraction) - zeta_of_positive(s, 1 - below));
  const Value value = zeta_of_positive(s, where(q > 0, q, fraction)) + where(q > 0, 0, mirrored);
  const Value is_pole = logical_or(equal(s, 1), equal(fraction, 0));
  return cast(where(s < 1, NAN, where(is_pole, kInfinity, value)), dtype);
}

Value polygamma(int64_t order, Value x) {
  expect(order >= 0, "the order must not be negative");
  if (order == 0) return apply(Function::digamma, floating(x));
  const double s = static_cast<double>(order) + 1;
  const Value series = zeta(scalar(x.graph(), s, DType::float64), precise(x));
  const Value factorial = exp(apply(Function::lgamma, scalar(x.graph(), s, DType::float64)));
  return cast(series * (order % 2 == 0 ? -factorial : factorial), floating(x).dtype());
}

Value polygamma_in_place(Value x, int64_t order) { return polygamma(order, x); }

// ---- Bessel's functions ----

/// e^-|x| I_n(x) = x^n / pi integral_0^pi e^(|x| (cos t - 1)) sin^2n t dt.
template <int kOrder>
Value scaled_bessel_i(Value x) {
  constexpr int kPoints = 32;
  const Value size = unsqueeze(abs(x), -1);
  const Value spacing = minimum(12 * rsqrt(stop_gradient(size)), pi) / kPoints;
  const Value t = midpoints(x, kPoints) * spacing;
  const Value terms = exp(-2 * size * sin(t / 2) * sin(t / 2)) * spacing / pi;
  const Value value = kOrder == 0 ? total(terms) : x * total(terms * sin(t) * sin(t));
  return where(equal(abs(x), kInfinity), 0, value);
}

template <int kOrder>
Value bessel_i(Value x) {
  return scaled_bessel_i<kOrder>(x) * exp(abs(x));
}

/// e^x K_n(x) = integral_0^inf e^(x (1 - cosh t)) cosh(n t) dt.
template <int kOrder>
Value scaled_bessel_k(Value x) {
  constexpr int kPoints = 192;
  const Value size = unsqueeze(x, -1);
  const Value reach = 40 / stop_gradient(size);
  const Value spacing = apply(Function::log1p, reach + sqrt(reach * (reach + 2))) / kPoints;
  const Value rise = apply(Function::expm1, midpoints(x, kPoints) * spacing);
  const Value excess = rise * rise / (2 * rise + 2);  // cosh t - 1
  const Value value = total(exp(-size * excess) * (1 + kOrder * excess) * spacing);
  return where(equal(x, 0), kInfinity, where(equal(x, kInfinity), 0, where(x < 0, NAN, value)));
}

template <int kOrder>
Value bessel_k(Value x) {
  return scaled_bessel_k<kOrder>(x) * exp(-x);
}

/// J_n(x) or Y_n(x) for x > 0: the real or imaginary part of Hankel's integral, over log u.
///
///   2^n sqrt(2 / x) / pi e^(i (x - n pi / 2 - pi / 4)) integral_0^inf e^-u (u + i u^2 / 2x)^(n -
///   1/2) du
Value hankel_part(Value x, int order, bool is_imaginary) {
  constexpr double kSpacing = 0.35;
  const Value u = exp(4 - midpoints(x, 384) * kSpacing);
  const Value at = unsqueeze(x, -1);
  const Value slope = u / (2 * at);
  const double exponent = order - 0.5;
  const Value phase = at + exponent * apply(Function::atan2, slope, 1) - (order + 0.5) * pi / 2;
  const Value sizes = exp(-u) * u * power(u * sqrt(1 + slope * slope), exponent);
  return total(sizes * (is_imaginary ? sin(phase) : cos(phase))) * sqrt(2 / x) *
         ((order + 1) * kSpacing / pi);
}

/// Near zero the integral cancels, and the power series is short.
template <int kOrder>
Value bessel_j(Value x) {
  const Value is_near = abs(x) < 0.1;
  const Value w = x * x / 4;
  const Value series = 1 - w / (1 + kOrder) * (1 - w / (4 + 2 * kOrder));
  const Value far = hankel_part(where(is_near, 1, abs(x)), kOrder, false);
  return kOrder == 0 ? where(is_near, series, far) : where(is_near, series * x / 2, far * sign(x));
}

template <int kOrder>
Value bessel_y(Value x) {
  return where(equal(x, 0), -kInfinity, hankel_part(x, kOrder, true));
}

Value spherical_bessel(Value x) {
  return where(equal(x, 0), 1,
               where(equal(abs(x), kInfinity), 0, sin(x) / where(equal(x, 0), 1, x)));
}

constexpr Operator kSpecialRows[] = {
    op<in_float64<entropy>>("special_entr(self)"),
    op<in_float64<scaled_erfc>>("special_erfcx(self)"),
    op<in_float64<log_normal_probability>>("special_log_ndtr(self)"),
    op<in_float64<normal_quantile>>("special_ndtri(self)"),
    op<in_float64<inverse_erf>>("erfinv|special_erfinv(self)"),
    op<multivariate_log_gamma>("mvlgamma|special_multigammaln(self, p)"),
    op<zeta>("special_zeta(self, other)"),
    op<polygamma_in_place>("polygamma_(self, n)"),
    op<polygamma>("polygamma|special_polygamma(n, self)"),
    op<in_float64<bessel_i<0>>>("i0|special_i0|special_modified_bessel_i0(self)"),
    op<in_float64<bessel_i<1>>>("special_i1|special_modified_bessel_i1(self)"),
    op<in_float64<scaled_bessel_i<0>>>("special_i0e(self)"),
    op<in_float64<scaled_bessel_i<1>>>("special_i1e(self)"),
    op<in_float64<bessel_k<0>>>("special_modified_bessel_k0(self)"),
    op<in_float64<bessel_k<1>>>("special_modified_bessel_k1(self)"),
    op<in_float64<scaled_bessel_k<0>>>("special_scaled_modified_bessel_k0(x)"),
    op<in_float64<scaled_bessel_k<1>>>("special_scaled_modified_bessel_k1(x)"),
    op<in_float64<bessel_j<0>>>("special_bessel_j0(self)"),
    op<in_float64<bessel_j<1>>>("special_bessel_j1(self)"),
    op<in_float64<bessel_y<0>>>("special_bessel_y0(self)"),
    op<in_float64<bessel_y<1>>>("special_bessel_y1(self)"),
    op<in_float64<spherical_bessel>>("special_spherical_bessel_j0(x)"),
};

}  // namespace
}  // namespace special

Table special_operators() { return special::kSpecialRows; }

}  // namespace penlight::aten
