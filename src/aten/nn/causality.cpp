#include "aten/nn/causality.h"

#include <algorithm>
#include <cmath>

#include "graph/sources.h"

namespace penlight::aten::nn {

using namespace graph;

namespace {

/// Bounds the search, which may meet a value many times, and with `kLargestStart` its sums.
constexpr int kMostVisits = 128;
constexpr double kLargestStart = 1e12;

/// start + the sum of slope * position over the axes. An axis of size 1 has slope 0.
struct Ramp {
  int64_t start = 0;
  Strides slopes;

  void add(const Ramp& other, int64_t sign) {
    start += sign * other.start;
    std::transform(other.slopes.rbegin(), other.slopes.rend(), slopes.rbegin(), slopes.rbegin(),
                   [&](int64_t slope, int64_t own) { return own + sign * slope; });
  }
};

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// Of a constant whose elements count upwards.
std::optional<Ramp> ramp_of_constant(Value x) {
  if (x.rank() != 1 || x.size() < 2) return std::nullopt;
  const auto elements = x.node().get<Constant>().tensor.elements<int64_t>();
  int64_t next = elements[0];
  const bool counts = std::abs(static_cast<double>(next)) < kLargestStart &&
                      std::ranges::all_of(elements, [&](int64_t one) { return one == next++; });
  return counts ? std::optional(Ramp{elements[0], {1}}) : std::nullopt;
}

std::optional<Ramp> ramp_of(Value x, int& visits);

/// The first operand, plus or minus the second if there is one.
std::optional<Ramp> ramp_of_operands(Value x, int64_t sign, int& visits) {
  Ramp ramp = {0, Strides(x.shape().size())};
  for (size_t index = 0; index < x.node().operands.size(); ++index) {
    const std::optional<Ramp> term = ramp_of(x.operand(index), visits);
    if (!term) return std::nullopt;
    ramp.add(*term, index == 0 ? 1 : sign);
  }
  return ramp;
}

std::optional<Ramp> ramp_of(Value x, int& visits) {
  if (x.dtype() != DType::int64 || ++visits > kMostVisits) return std::nullopt;
  if (const auto number = uniform_value(x); number && std::abs(*number) < kLargestStart) {
    return Ramp{static_cast<int64_t>(*number), Strides(x.shape().size())};
  }
  if (x.is(Primitive::constant)) return ramp_of_constant(x);
  if (x.is(Primitive::broadcast) || x.is(Function::add)) return ramp_of_operands(x, 1, visits);
  if (x.is(Function::subtract)) return ramp_of_operands(x, -1, visits);
  if (!x.is(Primitive::reshape) || without_ones(x.shape()) != without_ones(x.operand(0).shape())) {
    return std::nullopt;
  }
  const std::optional<Ramp> inner = ramp_of(x.operand(0), visits);
  if (!inner) return std::nullopt;
  Ramp ramp = {inner->start, Strides(x.shape().size())};
  for (int64_t axis = 0, from = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) continue;
    while (x.operand(0).size(from) == 1) ++from;
    ramp.slopes[axis] = inner->slopes[from++];
  }
  return ramp;
}

/// Of a comparison that amounts to key - query + start <= 0, or < 0.
std::optional<int64_t> compared_lookahead(Value comparison, int& visits) {
  const std::optional<Ramp> difference = ramp_of_operands(comparison, -1, visits);
  Strides wanted(comparison.shape().size() - 2);
  wanted.insert(wanted.end(), {-1, 1});
  if (!difference || difference->slopes != wanted) return std::nullopt;
  return -difference->start - (comparison.is(Function::less) ? 1 : 0);
}

std::optional<int64_t> find_lookahead(Value mask, int& visits) {
  if (mask.dtype() != DType::boolean || mask.rank() < 2 || ++visits > kMostVisits) {
    return std::nullopt;
  }
  if (mask.is(Function::less) || mask.is(Function::less_equal))
    return compared_lookahead(mask, visits);
  const bool adds_axes = mask.is(Primitive::reshape) && mask.operand(0).rank() >= 2 &&
                         mask.size(-1) == mask.operand(0).size(-1) &&
                         mask.size(-2) == mask.operand(0).size(-2);
  // Each of these is false wherever one of its operands is.
  const bool is_conjunction = mask.is(Function::multiply) || mask.is(Function::minimum) ||
                              (mask.is(Function::select) && uniform_value(mask.operand(2)) == 0);
  if (adds_axes || is_conjunction || mask.is(Primitive::broadcast)) {
    for (const Value operand : mask.node().operands) {
      if (const auto found = find_lookahead(operand, visits)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> lookahead_of(Value mask) {
  int visits = 0;
  return find_lookahead(mask, visits);
}

}  // namespace penlight::aten::nn
