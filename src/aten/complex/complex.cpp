// The elementwise functions of complex tensors. A row "complex::f" serves `f` on such tensors.
#include "aten/complex/complex.h"

#include "aten/complex/tables.h"
#include "aten/formulas.h"
#include "aten/nn/formulas.h"

namespace penlight::aten {

Complex whole(Complex x) {
  const Values parts =
      promoted_to_floats({x.real, x.imaginary ? x.imaginary : full_like(x.real, 0)});
  const Shape shape = broadcast_shapes(parts[0].shape(), parts[1].shape());
  return {broadcast(parts[0], shape), broadcast(parts[1], shape)};
}

Complex operator*(const Complex& a, const Complex& b) {
  if (!b.imaginary) return each_part(a, [&](Value part) { return part * b.real; });
  if (!a.imaginary) return b * a;
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

Complex conjugate(const Complex& x) { return {x.real, x.imaginary ? -x.imaginary : Value()}; }

namespace numbers_in_pairs {
namespace {

Value squared_length(const Complex& x) { return x.real * x.real + x.imaginary * x.imaginary; }

/// A power of two that keeps the squares of x's parts within float32.
Value safe_scale(const Complex& x) {
  const Value size = stop_gradient(abs(x.real) + abs(x.imaginary));
  return cast(where(size > 0x1p50, 0x1p-70, where(size < 0x1p-50, 0x1p90, 1)), x.real.dtype());
}

/// Its gradient at the origin is zero.
Value length(Complex x) {
  x = whole(x);
  const Value scale = safe_scale(x);
  const Value square = squared_length(x * Complex{scale});
  const Value is_zero = equal(square, 0);
  return where(is_zero, 0, sqrt(where(is_zero, 1, square)) / scale);
}

Value angle(Complex x) {
  x = whole(x);
  const Value is_zero = logical_and(equal(x.real, 0), equal(x.imaginary, 0));
  const auto held = [&](Value part) { return where(is_zero, stop_gradient(part), part); };
  return apply(Function::atan2, held(x.imaginary), held(x.real));
}

Complex from_parts(Value real, Value imaginary) { return whole({real, imaginary}); }
Complex polar(Value radius, Value turn) { return {radius * cos(turn), radius * sin(turn)}; }
Complex multiply(Complex a, Complex b) { return whole(a * b); }
Complex square(Complex x) { return x * x; }

Complex divide(Complex a, Complex b) {
  if (!b.imaginary) return whole(each_part(a, [&](Value part) { return part / b.real; }));
  const Complex scale = {safe_scale(b)};
  const Complex scaled = b * scale;
  return divide(a * conjugate(scaled) * scale, {squared_length(scaled)});
}

Complex reciprocal(Complex x) { return divide({full_like(x.real, 1)}, x); }
Complex exponential(Complex x) { return polar(exp(x.real), x.imaginary); }
Complex logarithm(Complex x) { return {log(length(x)), angle(x)}; }
Complex root(Complex x) { return polar(sqrt(length(x)), angle(x) * 0.5); }

Complex direction(Complex x) {
  const Value size = length(x);
  return divide(x, {where(equal(size, 0), kInfinity, size)});
}

Complex raise(Complex x, Complex exponent) {
  const double number = exponent.imaginary ? NAN : known_number(exponent.real).value_or(NAN);
  if (number == 2) return whole(x * x);
  x = whole(x);
  const Value is_zero = equal(length(x), 0);
  const Complex base = {where(is_zero, 1, x.real), x.imaginary};
  const Complex y = exponential(logarithm(base) * exponent);
  // 0 to the power of 0 is 1, and to one whose real part is negative has no value.
  const Value vanishes = logical_and(is_zero, not_equal(exponent.real, 0));
  return each_part(y, [&](Value part) {
    return where(vanishes, cast(where(exponent.real > 0, 0, NAN), part.dtype()), part);
  });
}

Value differ(Complex a, Complex b) {
  a = whole(a);
  b = whole(b);
  return logical_or(not_equal(a.real, b.real), not_equal(a.imaginary, b.imaginary));
}

Value are_equal(Complex a, Complex b) { return logical_not(differ(a, b)); }

Complex linear(Complex x, Complex weight, Complex bias) {
  x = whole(x);
  weight = whole(weight);
  const auto product = [](Value a, Value b) {
    return matrix_product(a, b.rank() < 2 ? b : transposed(b));
  };
  const Complex y = {product(x.real, weight.real) - product(x.imaginary, weight.imaginary),
                     product(x.real, weight.imaginary) + product(x.imaginary, weight.real)};
  if (!bias.real) return y;
  return {y.real + bias.real, y.imaginary + whole(bias).imaginary};
}

Value absolute_error(Complex x, Complex target, int64_t reduction) {
  x = whole(x);
  target = whole(target);
  return nn::reduce_loss(length({x.real - target.real, x.imaginary - target.imaginary}), reduction);
}

/// `complex/calls.cpp` runs these on complex tensors. A real one has none of them.
void takes_complex(Value /*x*/) { expect(false, "the tensor must be complex"); }

constexpr Operator kComplexRows[] = {
    op<from_parts>("complex(real, imag)"),
    op<polar>("polar(abs, angle)"),
    op<takes_complex>(
        "imag|view_as_real|view_as_real_copy|view_as_complex|view_as_complex_copy|_conj(self)"),
    op<length>("complex::abs|complex::absolute(self)"),
    op<angle>("complex::angle(self)"),
    op<multiply>("complex::mul|complex::multiply(self, other)"),
    op<divide>("complex::div|complex::divide|complex::true_divide(self, other)"),
    op<square>("complex::square(self)"),
    op<reciprocal>("complex::reciprocal(self)"),
    op<exponential>("complex::exp(self)"),
    op<logarithm>("complex::log(self)"),
    op<root>("complex::sqrt(self)"),
    op<direction>("complex::sgn(self)"),
    op<raise>("complex::pow(self, exponent)"),
    op<conjugate>("complex::conj_physical|complex::_conj_physical(self)"),
    op<are_equal>("complex::eq(self, other)"),
    op<differ>("complex::ne(self, other)"),
    op<linear>("complex::linear(input, weight, bias=None)"),
    op<absolute_error>("complex::l1_loss(self, target, reduction=1)"),
};

}  // namespace
}  // namespace numbers_in_pairs

Table complex_operators() { return numbers_in_pairs::kComplexRows; }

}  // namespace penlight::aten
