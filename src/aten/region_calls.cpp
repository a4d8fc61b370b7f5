// How the tracer runs the calls of `region.h`.
#include "aten/operands.h"
#include "aten/tracer.h"
#include "graph/iteration.h"

namespace penlight::aten {

using formats::Call;

Aliases Tracer::run_region(const Call& call, const Scope& scope) {
  const Region region = region_of(call);
  Aliases operands;
  for (const formats::Argument* operand : region.operands)
    operands.push_back(scope.alias(*operand));
  // Autocast chooses among floating-point types, and all of those are computed as float32.
  if (call.target == kAutocastRegion) return run_body(*region.bodies[0], operands);

  const Value condition = region.condition != nullptr ? scope.value(*region.condition) : Value();
  expect(is_loop(call.target) || (condition && condition.size() == 1), describe(call),
         ": the condition must be one number");
  std::optional<double> known;
  if (condition) known = known_number(condition);
  if (call.target == kGradientRegion) {
    const bool before = std::exchange(records_gradients_, known != 0.0);
    Aliases results = run_body(*region.bodies[0], operands);
    records_gradients_ = before;
    return results;
  }
  if (known) return run_body(*region.bodies[*known != 0 ? 0 : 1], operands);
  try {
    if (condition) return run_conditional(region, truth(reshape(condition, {})), operands);
    if constexpr (kHasIteration) return run_iteration(region, call.target == kScan, operands);
    fail(ErrorCode::unsupported, kSelectionRemedy);
  } catch (const Failure& failure) {
    throw failure.within(describe(call));
  }
}

Aliases Tracer::run_body(const formats::Body& body, const Aliases& operands) {
  Scope scope(graph_, memory_, body.variable_count);
  for (size_t i = 0; i < operands.size(); ++i) scope.define(body.inputs[i], operands[i]);
  run_calls(body, scope);
  Aliases outputs;
  for (const formats::Argument& output : body.outputs) outputs.push_back(scope.alias(output));
  return outputs;
}

Values Tracer::run_pure_body(const formats::Body& body, const Values& operands) {
  Aliases copies;
  for (const Value x : operands) copies.push_back(memory_.allocate(x));
  Values results;
  for (const Alias& output : run_body(body, copies)) results.push_back(memory_.read(output));
  for (size_t i = 0; i < copies.size(); ++i) {
    refuse_if(memory_.read(copies[i]) != operands[i],
              "a branch or a loop that writes to its operand");
  }
  return results;
}

/// A plan has no jumps, so both branches run, and the condition picks among their results.
Aliases Tracer::run_conditional(const Region& region, Value condition, const Aliases& operands) {
  const Values first = run_branch(*region.bodies[0], condition, operands);
  const Values second = run_branch(*region.bodies[1], logical_not(condition), operands);
  expect(first.size() == second.size(), "the branches differ in their number of results");
  Aliases results;
  for (size_t i = 0; i < first.size(); ++i) {
    refuse_if(!first[i] || !second[i] || first[i].type() != second[i].type(),
              "a result whose shape depends on data");
    results.push_back(memory_.allocate(where(condition, first[i], second[i])));
  }
  return results;
}

/// The branch that is not taken must do no harm. It passes no gradient, not even a NaN, and its
/// integer operands are zero, so that they pass as indices.
Values Tracer::run_branch(const formats::Body& body, Value taken, const Aliases& operands) {
  Values given;
  for (const Alias& operand : operands) {
    Value x = memory_.read(operand);
    if (x && !x.is(Primitive::scalar)) {
      x = where(taken, x, is_floating(x.dtype()) ? stop_gradient(x) : full_like(x, 0));
    }
    given.push_back(x);
  }
  return run_pure_body(body, given);
}

/// A while loop's first carry is its condition, which each step finds anew from its results.
Aliases Tracer::run_iteration(const Region& region, bool is_scan, const Aliases& operands) {
  Values given;
  for (const Alias& operand : operands) {
    refuse_if(!given.emplace_back(memory_.read(operand)), "a loop over None");
  }
  const auto condition_of = [&](Tracer& tracer, const Values& state) {
    const Values results = tracer.run_pure_body(*region.bodies[0], state);
    expect(results.size() == 1 && results[0] && results[0].size() == 1,
           "the condition must be one number");
    return truth(reshape(results[0], {}));
  };
  const auto first_sequence = given.begin() + static_cast<ptrdiff_t>(region.carries);
  const auto first_invariant = first_sequence + static_cast<ptrdiff_t>(region.sequences);
  Values carries(given.begin(), first_sequence);
  if (!is_scan) carries.insert(carries.begin(), condition_of(*this, given));
  expect(!is_scan || (region.sequences > 0 && first_sequence->rank() > 0), "there is no sequence");
  Values invariants(first_invariant, given.end());
  const Value key = request_.random_key ? request_.random_key : integer(graph_, 0);
  invariants.push_back(key);
  Iteration loop(carries, {first_sequence, first_invariant}, invariants,
                 is_scan ? first_sequence->size(0) : IterationBody::kOpenEnded);

  Values inputs(loop.carries.begin() + (is_scan ? 0 : 1), loop.carries.end());
  inputs.insert(inputs.end(), loop.slices.begin(), loop.slices.end());
  for (size_t i = 0; i + 1 < invariants.size(); ++i) {
    // A number, such as a size, must stay known.
    const Node& node = invariants[i].node();
    inputs.push_back(node.primitive == Primitive::scalar
                         ? loop.graph().add(node.primitive, {}, node.attribute, node.results)
                         : loop.invariants[i]);
  }
  // Each step of each loop draws other numbers.
  constexpr int64_t kSpread = 0x2545F4914F6CDD1D;
  const Value step = (loop.position() + 1) * integer(loop.graph(), kSpread);
  const TraceRequest request = {.random_key = loop.invariants.back() + step,
                                .mode = request_.mode,
                                .finish_loop = request_.finish_loop};
  Tracer inner(loop.graph(), method_, request);
  inner.records_gradients_ = records_gradients_;
  inner.random_calls_ = random_calls_;
  Values results = inner.run_pure_body(*region.bodies.back(), inputs);
  expect(is_scan ? results.size() >= region.carries : results.size() == region.carries,
         "a step does not give its carries");
  if (!is_scan) {
    std::ranges::copy(results, inputs.begin());
    results.insert(results.begin(), condition_of(inner, inputs));
  }
  if (request_.finish_loop) request_.finish_loop(results, inner.trace_.guards);
  random_calls_ = inner.random_calls_;
  trace_.is_random |= inner.trace_.is_random;
  if (trace_.training_work.empty()) trace_.training_work = inner.trace_.training_work;

  const auto first_output = results.begin() + std::ssize(carries);
  Aliases aliases;
  for (const Value y : loop.finish({results.begin(), first_output}, {first_output, results.end()},
                                   inner.trace_.guards)) {
    aliases.push_back(memory_.allocate(records_gradients_ ? y : stop_gradient(y)));
  }
  if (!is_scan) aliases.erase(aliases.begin());
  return aliases;
}

}  // namespace penlight::aten
