#include "autodiff/autodiff.h"

#include <algorithm>

#include "autodiff/accumulate.h"
#include "autodiff/rules.h"
#include "graph/iteration.h"
#include "graph/ops.h"

namespace penlight::autodiff {

using namespace graph;

namespace {

/// Only an iteration takes gradients through more than its first result.
size_t differentiable_results(const Node& node) {
  return kHasIteration && node.primitive == Primitive::iterate ? node.results.size() : 1;
}

/// For each value, whether a gradient could flow from it to one of the variables.
std::vector<bool> find_dependents(const std::vector<const Node*>& nodes, const Values& variables,
                                  size_t value_count) {
  std::vector<bool> depends(value_count);
  for (const Value variable : variables) depends[variable.id()] = is_floating(variable.dtype());
  for (const Node* node : nodes) {
    const auto is_dependent = [&](Value operand) { return depends[operand.id()]; };
    if (node->primitive == Primitive::stop_gradient ||
        std::ranges::none_of(node->operands, is_dependent))
      continue;
    for (size_t i = 0; i < differentiable_results(*node); ++i) {
      depends[node->id + i] = is_floating(node->results[i].dtype);
    }
  }
  return depends;
}

}  // namespace

Values gradients(Value loss, const Values& variables) {
  require(loss.dtype() == DType::float32, ErrorCode::invalid_argument,
          "the loss must be a floating-point tensor, not ", dtype_name(loss.dtype()));
  return backpropagate({loss}, {full_like(loss, 1)}, variables);
}

Values backpropagate(const Values& results, const Values& seeds, const Values& variables) {
  const size_t value_count = results.at(0).graph().value_count();
  const std::vector<const Node*> nodes = ancestors(results);
  const std::vector<bool> depends = find_dependents(nodes, variables, value_count);

  std::vector<Values> terms(value_count);
  for (size_t i = 0; i < results.size(); ++i) {
    if (seeds[i] && depends[results[i].id()]) terms[results[i].id()].push_back(seeds[i]);
  }
  Values totals(value_count);
  for (size_t index = nodes.size(); index-- > 0;) {
    const Node& node = *nodes[index];
    Values dy;
    for (size_t id = node.id; id < node.id + differentiable_results(node); ++id) {
      dy.push_back(totals[id] = terms[id].empty() ? Value() : accumulate(terms[id]));
    }
    if (std::ranges::count(dy, Value()) == std::ssize(dy) ||
        node.primitive == Primitive::stop_gradient)
      continue;

    std::vector<bool> wanted;
    for (const Value x : node.operands) wanted.push_back(depends[x.id()]);
    const Values found = kHasIteration && node.primitive == Primitive::iterate
                             ? iteration_gradients(node, wanted, dy)
                             : operand_gradients(node, wanted, dy[0]);
    for (size_t operand = wanted.size(); operand-- > 0;) {
      if (wanted[operand]) terms[node.operands[operand].id()].push_back(found[operand]);
    }
  }

  Values result;
  for (const Value variable : variables) result.push_back(totals[variable.id()]);
  return result;
}

}  // namespace penlight::autodiff
