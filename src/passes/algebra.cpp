#include "passes/algebra.h"

#include <cmath>

#include "graph/ops.h"

namespace penlight::passes {

using namespace graph;

Value drop_neutral_operand(const Node& node) {
  const Value y = node.result();
  const bool commutes = y.is(Function::add) || y.is(Function::multiply);
  if (!commutes && !y.is(Function::subtract) && !y.is(Function::divide)) return {};
  const double neutral = y.is(Function::add) || y.is(Function::subtract) ? 0 : 1;
  if (uniform_value(y.operand(1)) == neutral) return broadcast(y.operand(0), y.shape());
  if (commutes && uniform_value(y.operand(0)) == neutral) return broadcast(y.operand(1), y.shape());
  return {};
}

Value merge_negation(const Node& node) {
  const Value y = node.result();
  if (y.dtype() == DType::boolean) return {};
  if (y.is(Function::negate) && y.operand(0).is(Function::negate)) return y.operand(0).operand(0);
  if (y.is(Function::add) && y.operand(1).is(Function::negate)) {
    return y.operand(0) - y.operand(1).operand(0);
  }
  return {};
}

Value multiply_by_reciprocal(const Node& node) {
  const Value y = node.result();
  if (!y.is(Function::divide) || y.dtype() != DType::float32) return {};
  const std::optional<double> divisor = uniform_value(y.operand(1));
  int exponent = 0;
  // Far from the ends of float32's range, the reciprocal is exact.
  if (!divisor || std::abs(std::frexp(*divisor, &exponent)) != 0.5 || std::abs(exponent) > 100) {
    return {};
  }
  return broadcast(y.operand(0) * (1 / *divisor), y.shape());
}

Value resolve_select(const Node& node) {
  const Value y = node.result();
  if (!y.is(Function::select)) return {};
  if (y.operand(1) == y.operand(2)) return broadcast(y.operand(1), y.shape());
  const std::optional<double> condition = uniform_value(y.operand(0));
  return condition ? broadcast(y.operand(*condition != 0 ? 1 : 2), y.shape()) : Value();
}

}  // namespace penlight::passes
