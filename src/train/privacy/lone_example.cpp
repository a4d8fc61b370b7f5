#include "train/privacy/lone_example.h"

#include <cmath>
#include <cstring>
#include <map>

#include "graph/ops.h"

namespace penlight::train {

using namespace graph;

namespace {

/// A node, and the one in its place in the other trace. Equal nodes are shared, so one node may be
/// in several pairs: the number 8 may be both a batch's size and a width.
using Pair = std::pair<const Node*, const Node*>;

Pair pair_of(Value own, Value other) { return {&own.node(), &other.node()}; }

Value lone_number(Value own, Value other, double count, double other_count) {
  const double number = uniform_value(own).value_or(0);
  const double ratio = uniform_value(other).value_or(0) / number;
  const double power = std::round(std::log(ratio) / std::log(other_count / count));
  // Within the rounding of two float32.
  const bool follows =
      power != 0 && std::abs(ratio / std::pow(other_count / count, power) - 1) < 3e-7;
  const double alone = number / std::pow(count, power);
  return follows ? scalar(own.graph(), is_floating(own.dtype()) ? alone : std::round(alone),
                          own.dtype())
                 : Value();
}

/// Tables of two shapes have the batch for an axis.
bool are_alike(const core::Tensor& a, const core::Tensor& b) {
  return a.data() == b.data() || a.shape() != b.shape() || a.byte_size() == 0 ||
         std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

/// The first result of the node over its new operands; absent if the two do not match.
Value rebuilt(Pair nodes, const Values& operands, const Examples& examples, int64_t other_count) {
  const Value own = nodes.first->result();
  const Value other = nodes.second->result();
  if (own.is(Primitive::scalar) && own.node().attribute != other.node().attribute) {
    return lone_number(own, other, static_cast<double>(examples.count()),
                       static_cast<double>(other_count));
  }
  if (own.is(Primitive::constant) &&
      !are_alike(own.node().get<Constant>().tensor, other.node().get<Constant>().tensor))
    return {};
  if (own.is(Primitive::map) && own.node().attribute != other.node().attribute) return {};
  const Value y =
      own.graph().add(own.node().primitive, operands, own.node().attribute, own.node().results);
  // A count of the batch that no example enters, such as the sum of a mask of ones.
  const bool counts = own.is(Primitive::reduce) && own.node().get<Reduction>() == Reduction::sum &&
                      examples.of(own).kind == Dependence::Kind::shared &&
                      own.type() == other.type() &&
                      own.operand(0).size() != other.operand(0).size();
  return counts ? y / examples.count() : y;
}

}  // namespace

std::optional<Values> as_for_lone_examples(const Examples& examples, const Values& values,
                                           const Values& others, int64_t other_count) {
  std::map<Pair, const Node*> done;
  std::vector<Pair> pending;
  const auto find = [&](Value own, Value other) {
    const auto found = done.find(pair_of(own, other));
    if (found != done.end()) return found->second->result(own.index());
    pending.push_back(pair_of(own, other));
    return Value();
  };
  for (size_t i = 0; i < values.size(); ++i) find(values[i], others[i]);
  while (!pending.empty()) {
    const Pair nodes = pending.back();
    const auto& [own, other] = nodes;
    if (own->primitive != other->primitive || own->operands.size() != other->operands.size())
      return std::nullopt;
    const size_t depth = pending.size();
    Values operands;
    for (size_t i = 0; i < own->operands.size(); ++i)
      operands.push_back(find(own->operands[i], other->operands[i]));
    if (pending.size() > depth) continue;
    pending.pop_back();
    const Value result = rebuilt(nodes, operands, examples, other_count);
    if (!result) return std::nullopt;
    done[nodes] = &result.node();
  }
  Values results;
  for (size_t i = 0; i < values.size(); ++i) results.push_back(find(values[i], others[i]));
  return results;
}

}  // namespace penlight::train
