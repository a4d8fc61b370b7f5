// The gradient of an iteration is one that runs the other way. Each of its steps computes the
// forward step again from the saved carries, and takes that step's gradients.
#include "autodiff/autodiff.h"
#include "autodiff/rules.h"
#include "graph/iteration.h"
#include "graph/ops.h"

namespace penlight::autodiff {

using namespace graph;

namespace {

/// The body's results in another graph, where `inputs` stand for its own.
Values copy_results(const IterationBody& body, const Values& inputs) {
  Values images(body.graph.value_count());
  for (const Node* node : ancestors(body.results)) {
    if (node->primitive == Primitive::input) {
      images[node->id] = inputs[node->get<Slot>().index];
      continue;
    }
    Values operands = node->operands;
    for (Value& operand : operands) operand = images[operand.id()];
    const Node& copy =
        inputs[0].graph().add(node->primitive, operands, node->attribute, node->results).node();
    for (size_t i = 0; i < node->results.size(); ++i) images[node->id + i] = copy.result(i);
  }
  Values results = body.results;
  for (Value& result : results) result = images[result.id()];
  return results;
}

Value or_zeros(Value gradient, Value like) { return gradient ? gradient : full_like(like, 0); }

}  // namespace

Values iteration_gradients(const Node& node, const std::vector<bool>& wanted, const Values& dy) {
  const IterationBody& body = *node.get<Body>();
  require(body.steps != IterationBody::kOpenEnded, ErrorCode::unsupported,
          "while_loop has no gradient; use scan, which has a fixed number of steps, or detach "
          "what goes into the loop");
  const Values& x = node.operands;
  const size_t first_invariant = body.carries + body.sequences;
  const auto is_sequence = [&](size_t i) { return i >= body.carries && i < first_invariant; };

  // The carries are the gradients of the carries, and the sums of those of the invariants.
  std::vector<size_t> variables;
  Values carries;
  Values sequences;
  for (size_t i = 0; i < x.size(); ++i) {
    const bool is_carry = i < body.carries;
    if (i < first_invariant) {
      sequences.push_back(is_carry ? node.result(dy.size() - body.carries + i) : x[i]);
    }
    if (is_carry ? !is_floating(x[i].dtype()) : !wanted[i]) continue;
    variables.push_back(i);
    if (!is_sequence(i)) carries.push_back(or_zeros(is_carry ? dy[i] : Value(), x[i]));
  }
  for (size_t i = body.carries; i < dy.size(); ++i) {
    if (dy[i]) sequences.push_back(dy[i]);
  }
  Iteration back(carries, sequences, {x.begin() + static_cast<ptrdiff_t>(first_invariant), x.end()},
                 body.steps, !body.backwards);

  Values inputs(back.slices.begin(), back.slices.begin() + static_cast<ptrdiff_t>(first_invariant));
  inputs.insert(inputs.end(), back.invariants.begin(), back.invariants.end());
  inputs.push_back(back.position());
  const Values results = copy_results(body, inputs);
  Values seeds(results.size());
  for (size_t i = 0, carry = 0, slice = first_invariant; i < seeds.size(); ++i) {
    if (i < body.carries && is_floating(x[i].dtype())) seeds[i] = back.carries[carry++];
    if (i >= body.carries && dy[i]) seeds[i] = back.slices[slice++];
  }
  const Values found = backpropagate(results, seeds, inputs);

  Values next;
  Values outputs;
  for (const size_t i : variables) {
    const Value term = or_zeros(found[i], inputs[i]);
    (is_sequence(i) ? outputs : next)
        .push_back(i < first_invariant ? term : back.carries[next.size()] + term);
  }
  const Values totals = back.finish(next, outputs);
  Values gradients(x.size());
  size_t carry = 0;
  size_t output = next.size();
  for (const size_t i : variables) gradients[i] = totals[is_sequence(i) ? output++ : carry++];
  return gradients;
}

}  // namespace penlight::autodiff
