// Operators that give booleans, and those that choose by them.
#include "aten/formulas.h"
#include "aten/operands.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace {

Value greater(Value a, Value b) { return binary<Function::less>(b, a); }
Value greater_equal(Value a, Value b) { return binary<Function::less_equal>(b, a); }

template <Function kFunction>
Value logical(Value a, Value b) {
  return apply(kFunction, truth(a), truth(b));
}

Value is_infinite(Value x) { return equal(abs(floating(x)), kInfinity); }
Value is_finite(Value x) { return abs(floating(x)) < kInfinity; }
Value is_highest(Value x) { return equal(floating(x), kInfinity); }
Value is_lowest(Value x) { return equal(floating(x), -kInfinity); }
Value is_real(Value x) { return full(x.graph(), {DType::boolean, x.shape()}, 1); }
Value sign_bit(Value x) { return apply(Function::copy_sign, 1, floating(x)) < 0; }

Value is_close(Value a, Value b, double relative, double absolute, bool equal_nan) {
  const Value error = abs(floating(a) - floating(b));
  const Value near = logical_and(is_finite(error), error <= abs(floating(b) * relative) + absolute);
  const Value close = logical_or(near, binary<Function::equal>(a, b));
  return equal_nan ? logical_or(close, logical_and(is_nan(a), is_nan(b))) : close;
}

Value is_in(Value x, Value set, bool /*assume_unique*/, bool invert) {
  const Value matches = binary<Function::equal>(unsqueeze(x, -1), flat(set));
  return apply(invert ? Function::equal : Function::not_equal,
               squeeze(sum(wide(matches), {-1}), -1), 0);
}

Value choose(Value condition, Value a, Value b) {
  const Values x = promoted({a, b});
  return where(truth(condition), x[0], x[1]);
}

Value masked_fill(Value x, Value mask, Value value) {
  return where(truth(mask), cast(value, x.dtype()), x);
}

constexpr Operator kComparisonRows[] = {
    op<binary<Function::equal>>("eq(self, other)"),
    op<binary<Function::not_equal>>("ne|not_equal(self, other)"),
    op<binary<Function::less>>("lt|less(self, other)"),
    op<binary<Function::less_equal>>("le|less_equal(self, other)"),
    op<greater>("gt|greater(self, other)"),
    op<greater_equal>("ge|greater_equal(self, other)"),
    op<logical<Function::minimum>>("logical_and(self, other)"),
    op<logical<Function::maximum>>("logical_or(self, other)"),
    op<logical<Function::not_equal>>("logical_xor(self, other)"),
    op<logical_not>("logical_not(self)"),
    op<is_nan>("isnan(self)"),
    op<is_infinite>("isinf(self)"),
    op<is_finite>("isfinite(self)"),
    op<is_highest>("isposinf(self)"),
    op<is_lowest>("isneginf(self)"),
    op<is_real>("isreal(self)"),
    op<sign_bit>("signbit(self)"),
    op<is_close>("isclose(self, other, rtol=1e-05, atol=1e-08, equal_nan=False)"),
    op<is_in>("isin.Tensor_Tensor(elements, test_elements, assume_unique=False, invert=False)"),
    op<is_in>("isin.Tensor_Scalar(elements, test_element, assume_unique=False, invert=False)"),
    op<choose>(
        "where.self|where.ScalarOther|where.ScalarSelf|where.Scalar(condition, self, other)"),
    op<masked_fill>("masked_fill(self, mask, value)"),
};

}  // namespace

Table comparison_operators() { return kComparisonRows; }

}  // namespace penlight::aten
