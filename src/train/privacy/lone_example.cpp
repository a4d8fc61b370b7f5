#include "train/privacy/lone_example.h"

#include <cmath>
#include <cstring>
#include <map>

#include "graph/ops.h"

namespace penlight::train {

using namespace graph;
using Kind = Dependence::Kind;

namespace {

/// A node, and the one in its place in the other trace. Equal nodes are shared, so one node may be
/// in several pairs: the number 8 may be both a batch's size and a width.
using Pair = std::pair<const Node*, const Node*>;

Pair pair_of(Value own, Value other) { return {&own.node(), &other.node()}; }

/// Of two scalars that differ.
double lone_number(Value own, Value other, int64_t count, int64_t other_count) {
  const double number = uniform_value(own).value_or(0);
  const double ratio = uniform_value(other).value_or(0) / number;
  const double growth = static_cast<double>(other_count) / static_cast<double>(count);
  const double power = std::round(std::log(ratio) / std::log(growth));
  // Within the rounding of two float32.
  const bool follows = power != 0 && std::abs(ratio / std::pow(growth, power) - 1) < 3e-7;
  return follows ? number / std::pow(static_cast<double>(count), power) : NAN;
}

/// Tables of two shapes have the batch for an axis.
bool are_alike(const core::Tensor& a, const core::Tensor& b) {
  return a.data() == b.data() || a.shape() != b.shape() || a.byte_size() == 0 ||
         std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

bool have_one_attribute(Value own, Value other) {
  if (own.is(Primitive::constant))
    return are_alike(own.node().get<Constant>().tensor, other.node().get<Constant>().tensor);
  // Whole batches that lie end to end are cut apart at multiples of the count.
  const auto* range = std::get_if<Range>(&own.node().attribute);
  const bool cuts_batches = range != nullptr && range->axis < other.operand(0).rank() &&
                            own.operand(0).size(range->axis) != other.operand(0).size(range->axis);
  return cuts_batches || own.is(Primitive::input) || own.is(Primitive::check) ||
         own.node().attribute == other.node().attribute;
}

/// A node of the first trace, with the numbers of a lone example.
struct Match {
  Value first_result;
  /// Whether it comes from something that differs along the batch, as `arange` and `rand` do.
  bool varies_by_place = false;
};

/// The node over its new operands; absent if the two do not match.
Match rebuilt(Pair nodes, const Values& operands, bool varies_by_place, const Examples& examples,
              int64_t other_count) {
  const Value own = nodes.first->result();
  const Value other = nodes.second->result();
  const int64_t count = examples.count();
  if (own.is(Primitive::scalar) && own.node().attribute != other.node().attribute) {
    const double alone = lone_number(own, other, count, other_count);
    if (std::isnan(alone)) return {};
    return {scalar(own.graph(), is_floating(own.dtype()) ? alone : std::round(alone), own.dtype())};
  }
  // A value has the batch for one axis at most, and a sum over the batch for none.
  const bool grows = own.shape() != other.shape();
  if (own.rank() != other.rank() || !have_one_attribute(own, other) ||
      (grows &&
       (examples.of(own).kind == Kind::pooled || own.size() * other_count != other.size() * count)))
    return {};

  // Work along such an axis shows its length, even where no example enters.
  bool inherits_axis = false;
  bool joins_places = false;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value x = own.operand(i);
    for (int64_t axis = -x.rank(); axis < 0; ++axis) {
      if (x.size(axis) == other.operand(i).size(axis)) continue;
      inherits_axis = true;
      joins_places |=
          !examples.pools(own.node()) && !examples.would_keep_apart(own.node(), i, axis);
    }
  }
  const Value y =
      own.graph().add(own.node().primitive, operands, own.node().attribute, own.node().results);
  varies_by_place |=
      own.is(Function::random) || (grows && !inherits_axis && !own.is(Primitive::broadcast));
  if (!joins_places) return {y, varies_by_place};
  // The sum of a mask of ones is in proportion to the count.
  const bool counts = own.is(Primitive::reduce) && own.node().get<Reduction>() == Reduction::sum &&
                      !grows && !varies_by_place;
  return {counts ? y / count : Value()};
}

}  // namespace

std::vector<double> lone_numbers(const aten::Trace& own, const aten::Trace& other, int64_t count,
                                 int64_t other_count) {
  if (own.calls.size() != other.calls.size()) return {NAN};
  std::vector<double> numbers(own.calls.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Value a = own.calls[i].number;
    const Value b = other.calls[i].number;
    if (a && b && a.is(Primitive::scalar) && b.is(Primitive::scalar) &&
        a.node().attribute != b.node().attribute)
      numbers[i] = lone_number(a, b, count, other_count);
  }
  return numbers;
}

std::optional<Values> as_for_lone_examples(const Examples& examples, const Values& values,
                                           const Values& others, int64_t other_count) {
  std::map<Pair, Match> done;
  std::vector<Pair> pending;
  bool varies_by_place = false;
  const auto find = [&](Value own, Value other) {
    const auto found = done.find(pair_of(own, other));
    if (found == done.end()) {
      pending.push_back(pair_of(own, other));
      return Value();
    }
    varies_by_place |= found->second.varies_by_place;
    return found->second.first_result.node().result(own.index());
  };
  for (size_t i = 0; i < values.size(); ++i) find(values[i], others[i]);
  while (!pending.empty()) {
    const Pair nodes = pending.back();
    const auto& [own, other] = nodes;
    if (own->primitive != other->primitive || own->operands.size() != other->operands.size())
      return std::nullopt;
    const size_t depth = pending.size();
    Values operands;
    varies_by_place = false;
    for (size_t i = 0; i < own->operands.size(); ++i)
      operands.push_back(find(own->operands[i], other->operands[i]));
    if (pending.size() > depth) continue;
    pending.pop_back();
    const Match match = rebuilt(nodes, operands, varies_by_place, examples, other_count);
    if (!match.first_result) return std::nullopt;
    done[nodes] = match;
  }
  Values results;
  for (size_t i = 0; i < values.size(); ++i) results.push_back(find(values[i], others[i]));
  return results;
}

}  // namespace penlight::train
