// The elementary functions, which give floats, and rounding.
#include <cmath>
#include <numbers>

#include "aten/formulas.h"
#include "aten/operands.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace {

constexpr double kPi = std::numbers::pi;

template <Function kFunction>
Value unary(Value x) {
  return apply(kFunction, floating(x));
}

constexpr auto log1p = unary<Function::log1p>;
constexpr auto expm1 = unary<Function::expm1>;
constexpr auto erfc = unary<Function::erfc>;
constexpr auto atan2 = real_binary<Function::atan2>;

Value inverse_root(Value x) { return rsqrt(floating(x)); }
Value exp2(Value x) { return power(2, floating(x)); }
Value log2(Value x) { return log(floating(x)) / std::numbers::ln2; }
Value log10(Value x) { return log(floating(x)) / std::numbers::ln10; }
Value normal_probability(Value x) { return erfc(floating(x) / -std::numbers::sqrt2) * 0.5; }

Value tan(Value x) { return sin(floating(x)) / cos(floating(x)); }
Value atan(Value x) { return apply(Function::atan2, floating(x), 1); }
Value other_leg(Value x) { return sqrt((1 - floating(x)) * (1 + floating(x))); }
Value asin(Value x) { return atan2(x, other_leg(x)); }
Value acos(Value x) { return atan2(other_leg(x), x); }
Value radians(Value x) { return floating(x) * (kPi / 180); }
Value degrees(Value x) { return floating(x) * (180 / kPi); }
Value angle(Value x) {
  return where(is_nan(x), floating(x), where(x < 0, kPi, full_like(floating(x), 0)));
}

Value sinc(Value x) {
  const Value arc = where(equal(x, 0), 1, floating(x)) * kPi;
  return where(equal(x, 0), 1, sin(arc) / arc);
}

// By the half angle, as e^x overflows before sinh and cosh do.
Value sinh(Value x) {
  const Value half = floating(x) * 0.5;
  return (expm1(half) - expm1(-half)) * 0.5 * (exp(half) + exp(-half));
}

Value cosh(Value x) {
  const Value root = exp(abs(floating(x)) * 0.5);
  return root * 0.5 * root + 0.5 / root / root;
}

/// Past this, x^2 + 1 is x^2 even in float64, and may overflow.
constexpr double kLarge = 1e8;

Value asinh(Value x) {
  const Value side = where(x < 0, -1, 1);
  const Value size = floating(x) * side;
  const Value small = where(size > kLarge, 0, size);
  return side * where(size > kLarge, log(maximum(size, 1)) + std::numbers::ln2,
                      log1p(small + small * small / (1 + sqrt(small * small + 1))));
}

Value acosh(Value x) {
  x = floating(x);
  const Value excess = where(x > kLarge, 1, x - 1);
  const Value small = log1p(excess + sqrt(excess) * sqrt(excess + 2));
  return where(x > kLarge, log(maximum(x, 1)) + std::numbers::ln2, small);
}

Value atanh(Value x) { return (log1p(x) - log1p(-floating(x))) * 0.5; }

Value hypot(Value a, Value b) {
  a = floating(a);
  b = floating(b);
  // Scaled, so that the squares neither overflow nor vanish.
  const Value largest = stop_gradient(maximum(abs(a), abs(b)));
  const Value scale = where(logical_and(largest > 0, largest < kInfinity), largest, 1);
  return scale * sqrt(power(a / scale, 2) + power(b / scale, 2));
}

Value logit(Value x, std::optional<double> margin) {
  x = floating(x);
  if (margin) x = where(x < *margin, *margin, where(x > 1 - *margin, 1 - *margin, x));
  return log(x / (1 - x));
}

Value log_add_exp(Value a, Value b) {
  a = floating(a);
  b = floating(b);
  const Value same_infinity = logical_and(equal(a, b), equal(abs(a), kInfinity));
  return maximum(a, b) + log1p(exp(-abs(where(same_infinity, 0, a - b))));
}

Value log_add_exp2(Value a, Value b) {
  constexpr double kLn2 = std::numbers::ln2;
  return log_add_exp(floating(a) * kLn2, floating(b) * kLn2) / kLn2;
}

/// x log(y), which is zero where x is, even if the logarithm is not finite.
template <Function kLogarithm>
Value times_logarithm(Value x, Value y) {
  const Value logarithm = unary<kLogarithm>(y);
  const Value harmless = logical_or(abs(logarithm) < kInfinity, is_nan(y));
  const Value used = logical_or(not_equal(x, 0), harmless);
  return floating(x) * where(used, unary<kLogarithm>(where(used, floating(y), 1)), 0);
}

Value round_down(Value x) { return is_floating(x.dtype()) ? floor(x) : x; }
Value round_up(Value x) { return is_floating(x.dtype()) ? -floor(-x) : x; }
Value fraction(Value x) { return x - truncate(x); }

Value round_to(Value x, int64_t decimals) {
  if (!is_floating(x.dtype())) return x;
  if (decimals == 0) return apply(Function::round, x);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return decimals > 0 ? apply(Function::round, x * scale) / scale
                      : apply(Function::round, x / scale) * scale;
}

/// The margin is above float64's rounding, and below the gap to the float32 before a power of two.
Values mantissa_and_exponent(Value x) {
  refuse_if(x.dtype() != DType::float32, "frexp of another type than float32");
  const Value size = abs(cast(stop_gradient(x), DType::float64));
  const Value is_plain = logical_and(size > 0, size < kInfinity);
  const Value exponent = where(is_plain, floor(log2(size) + 1e-9) + 1, 0);
  return {cast(x / exp2(exponent), x.dtype()), cast(exponent, DType::int32)};
}

constexpr Operator kFunctionRows[] = {
    op<inverse_root>("rsqrt(self)"),
    op<exp2>("exp2|special_exp2(self)"),
    op<log2>("log2(self)"),
    op<log10>("log10(self)"),
    op<logit>("logit|special_logit(self, eps=None)"),
    op<normal_probability>("special_ndtr(self)"),
    op<tan>("tan(self)"),
    op<asin>("asin|arcsin(self)"),
    op<acos>("acos|arccos(self)"),
    op<atan>("atan|arctan(self)"),
    op<atan2>("atan2|arctan2(self, other)"),
    op<sinc>("sinc|special_sinc(self)"),
    op<radians>("deg2rad(self)"),
    op<degrees>("rad2deg(self)"),
    op<angle>("angle(self)"),
    op<sinh>("sinh(self)"),
    op<cosh>("cosh(self)"),
    op<asinh>("asinh|arcsinh(self)"),
    op<acosh>("acosh|arccosh(self)"),
    op<atanh>("atanh|arctanh(self)"),
    op<hypot>("hypot(self, other)"),
    op<real_binary<Function::copy_sign>>("copysign(self, other)"),
    op<log_add_exp>("logaddexp(self, other)"),
    op<log_add_exp2>("logaddexp2(self, other)"),
    op<times_logarithm<Function::log>>("xlogy|special_xlogy(self, other)"),
    op<times_logarithm<Function::log1p>>("special_xlog1py(self, other)"),
    op<round_down>("floor(self)"),
    op<round_up>("ceil(self)"),
    op<truncate>("trunc|fix(self)"),
    op<mantissa_and_exponent>("frexp(self)"),
    op<fraction>("frac(self)"),
    op<round_to>("round|special_round(self, decimals=0)"),
};

template <Function kFunction>
consteval Operator defined_row() {
  if constexpr (kFunctions[kFunction].schema == nullptr) {
    return {};
  } else {
    return op<unary<kFunction>>(kFunctions[kFunction].schema);
  }
}

/// The operators that `core/functions.h` names.
constexpr auto kDefinedRows = []<size_t... kIndex>(std::index_sequence<kIndex...>) consteval {
  return std::array{defined_row<static_cast<Function>(kIndex)>()...};
}(std::make_index_sequence<kFunctions.kSize>());

}  // namespace

Table function_operators() { return kFunctionRows; }
Table defined_function_operators() { return kDefinedRows; }

}  // namespace penlight::aten
