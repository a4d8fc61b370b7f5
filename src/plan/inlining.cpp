#include "plan/inlining.h"

#include <algorithm>

#include "passes/view.h"

namespace penlight::plan {

using namespace graph;
using passes::View;

namespace {

/// Limits on one expression, which leave room in a step's 32 operands for others beside it.
constexpr int kMaxLoads = 20;
constexpr int kMaxCost = 200;
/// Storing a value and loading it again takes about as long as this many simple instructions.
constexpr int kCheapCost = 4;
/// A fused comparison and choice counts as several.
constexpr int kLocalCost = 8;
/// The large operands that may wait in memory, while a kernel runs, for a map's one user.
constexpr size_t kMostWaiting = 2;

/// A map, with all that is inlined into it.
struct Expression {
  Cuts cuts;
  int loads = 0;
  int cost = 0;
  /// The operands in memory that are as large as the result.
  Values large;

  void add_large(Value operand) {
    if (std::ranges::find(large, operand) == large.end()) large.push_back(operand);
  }

  /// To compute it again must keep no more memory alive than to store it would. If no kernel runs
  /// between it and its users, only the traffic counts: two loads match a store and a load.
  bool is_cheap(bool is_local) const {
    return is_local ? cost <= kLocalCost && large.size() <= 2
                    : cost <= kCheapCost && large.size() <= 1;
  }
};

class Inliner {
 public:
  explicit Inliner(size_t value_count)
      : inlined_(value_count),
        users_(value_count),
        stretches_(value_count),
        is_local_(value_count, true),
        expressions_(value_count) {}

  /// Counts a user of the operand, which can take it unstored if `in_loop` is set.
  void count_use(Value operand, bool in_loop) {
    ++users_[base_of(operand).id()];
    if (stretches_[base_of(operand).id()] != stretch_) is_local_[base_of(operand).id()] = false;
    if (!in_loop || !can_share_loop(operand)) inlined_[base_of(operand).id()] = false;
  }

  void count_uses(const Node& node) {
    inlined_[node.id] = node.primitive == Primitive::map;
    if (node.definition().kind == Definition::Kind::kernel) ++stretch_;
    stretches_[node.id] = stretch_;
    if (node.primitive == Primitive::strided) return;
    for (size_t index = 0; index < node.operands.size(); ++index) {
      const Value operand = node.operands[index];
      const bool is_map = node.primitive == Primitive::map;
      if (is_map && index > 0 && operand == node.operands[index - 1]) continue;
      count_use(operand, node.definition().kind == Definition::Kind::loop ||
                             (node.primitive == Primitive::scatter && index == 0));
    }
  }

  void decide(const Node& node) {
    if (node.primitive == Primitive::map) {
      const Expression& expression = expressions_[node.id] = build(node);
      if (users_[node.id] > 1 && !expression.is_cheap(is_local_[node.id]))
        inlined_[node.id] = false;
      // A running sum of kernels' results would otherwise keep all its terms in memory.
      if (!is_local_[node.id] && expression.large.size() > kMostWaiting) inlined_[node.id] = false;
    } else if (node.primitive == Primitive::reduce) {
      keep_if_fits(node.operands[0], reduction_target(node).cuts);
    } else if (node.primitive == Primitive::concatenate) {
      // A part is written in runs as long as its own axes from the joined one on.
      for (const Store& part : stores_of_parts(node)) keep_if_fits(part.source, part.target.cuts);
    }
  }

  std::vector<bool> result() && { return std::move(inlined_); }

 private:
  void keep_if_fits(Value operand, const Cuts& cuts) {
    const size_t id = base_of(operand).id();
    if (inlined_[id] && !merge_cuts(expressions_[id].cuts, cuts)) inlined_[id] = false;
  }

  Expression build(const Node& node) {
    Expression whole{.cuts = {node.result().size()}, .cost = kFunctions[node.get<Function>()].cost};
    // Operands have the map's own shape, so their walks always fit together.
    for (const Value operand : node.operands) {
      whole.cuts = merge_cuts(whole.cuts, access_of(operand).cuts).value_or(whole.cuts);
    }
    for (const Value operand : node.operands) {
      const Value base = base_of(operand);
      if (base.is(Primitive::scalar)) continue;
      if (inlined_[base.id()]) inlined_[base.id()] = absorb(whole, expressions_[base.id()]);
      if (inlined_[base.id()]) continue;
      ++whole.loads;
      if (2 * View::of(operand).distinct_size() > operand.size()) whole.add_large(base);
    }
    return whole;
  }

  static bool absorb(Expression& whole, const Expression& part) {
    const std::optional<Cuts> cuts = merge_cuts(whole.cuts, part.cuts);
    // A later user may yet need the part stored, and it is then one load.
    const int loads = whole.loads + std::max(part.loads, 1);
    if (!cuts || loads > kMaxLoads || whole.cost + part.cost > kMaxCost) return false;
    whole.cuts = *cuts;
    whole.loads = loads;
    whole.cost += part.cost;
    for (const Value operand : part.large) whole.add_large(operand);
    return true;
  }

  std::vector<bool> inlined_;
  std::vector<int> users_;
  /// Kernels cut the graph into stretches. A value is local if all its users are in its own.
  std::vector<size_t> stretches_;
  size_t stretch_ = 0;
  std::vector<bool> is_local_;
  std::vector<Expression> expressions_;
};

}  // namespace

Access access_of(Value operand) {
  if (!operand.is(Primitive::strided)) return {operand.id(), operand.dtype(), operand.size()};
  const auto& [strides, offset] = operand.node().get<Placement>();
  return {operand.operand(0).id(), operand.dtype(), operand.shape(), strides, offset};
}

Access reduction_target(const Node& node) {
  const Value y = node.result();
  return {y.id(), y.dtype(), y.operand(0).shape(), View::of(y).strides, 0};
}

std::vector<Store> stores_of_parts(const Node& node) {
  const int64_t axis = node.get<AlongAxis>().axis;
  const Strides strides = dense_strides(node.results[0].shape);
  std::vector<Store> stores;
  int64_t start = 0;
  for (const Value part : node.operands) {
    stores.push_back({part, {node.id, part.dtype(), part.shape(), strides, start * strides[axis]}});
    start += part.size(axis);
  }
  return stores;
}

bool can_share_loop(Value operand) {
  if (!operand.is(Primitive::strided)) return operand.is(Primitive::map);
  return operand.operand(0).is(Primitive::map) && View::of(operand).is_whole();
}

std::vector<bool> choose_inlined(const Computation& computation,
                                 const std::vector<const Node*>& nodes, size_t value_count) {
  Inliner inliner(value_count);
  for (const Node* node : nodes) inliner.count_uses(*node);
  for (const Value output : computation.outputs) inliner.count_use(output, false);
  // An assigned map is stored like any other; if nothing else reads it, fusion drops that store.
  for (const Assignment& assignment : computation.assignments) {
    inliner.count_use(assignment.value, false);
  }
  for (const Node* node : nodes) {
    node->graph->cancellation.check();
    inliner.decide(*node);
  }
  return std::move(inliner).result();
}

}  // namespace penlight::plan
