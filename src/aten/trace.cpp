#include "aten/trace.h"

#include <algorithm>
#include <utility>

#include "aten/bounded/bounded.h"
#include "aten/operands.h"
#include "aten/precision.h"
#include "aten/selection.h"
#include "aten/tracer.h"

namespace penlight::aten {
namespace {

using formats::Call;

/// Callers get every floating-point result as float32.
Value as_output(Value x) { return x && is_floating(x.dtype()) ? converted(x, DType::float32) : x; }

/// Whether an evaluation must leave the weight alone although the method updates it.
bool counts_batches(const formats::Weight& weight) {
  return !weight.names.empty() && weight.names[0].ends_with("num_batches_tracked");
}

void renumber(formats::Argument& argument, const Scope& scope, Aliases& operands) {
  if (auto* list = std::get_if<formats::Argument::List>(&argument.value)) {
    for (formats::Argument& item : *list) renumber(item, scope, operands);
  } else if (auto* variable = std::get_if<formats::Variable>(&argument.value)) {
    operands.push_back(scope.alias(argument));
    variable->index = static_cast<uint32_t>(operands.size() - 1);
  }
}

}  // namespace

LocalCall::LocalCall(const Call& source, const Scope& scope) : call(source) {
  for (auto& [name, argument] : call.arguments) renumber(argument, scope, operands);
}

Tracer::Tracer(Graph& graph, const formats::Method& method, const TraceRequest& request)
    : graph_(graph), method_(method), request_(request), widest_type_(widest_type_of(method)) {}

bool Tracer::is_widened_model() const { return has_narrow_floats(method_); }

Trace Tracer::run() {
  const formats::Body& body = method_.body;
  Scope scope(graph_, memory_, body.variable_count);
  const auto allocate = [&](Value x, bool is_complex, bool row_major) {
    if constexpr (kHasComplex) {
      if (is_complex) return allocate_pairs(x);
    }
    require(!is_complex, ErrorCode::unsupported, "the model has complex tensors. ",
            kSelectionRemedy);
    return memory_.allocate(x, row_major);
  };
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    scope.define(body.inputs[i],
                 allocate(computed_data(request_.inputs.at(i), widest_type_),
                          i < method_.inputs.size() && method_.inputs[i].is_complex, true));
  }
  Aliases weights;
  Values first_contents;
  const auto contents_of = [&](const Alias& x) {
    return kHasComplex && x.imaginary ? read_pairs(x) : memory_.read(x);
  };
  for (const formats::Weight& weight : method_.weights) {
    const Value x = computed_weight(request_.weights.at(weights.size()), weight, widest_type_);
    const Alias& alias =
        weights.emplace_back(allocate(x, weight.is_complex, weight.was_row_major()));
    first_contents.push_back(contents_of(alias));
    if (weight.role != formats::Weight::Role::parameter) memory_.freeze(alias);
    for (const formats::Variable variable : weight.variables) scope.define(variable, alias);
  }

  run_calls(body, scope);

  for (const formats::Argument& output : body.outputs) add_output(scope.alias(output));
  for (size_t i = 0; i < weights.size(); ++i) {
    const formats::Weight& weight = method_.weights[i];
    const Value original = request_.weights[i];
    const Value last = contents_of(weight.update ? scope.alias({*weight.update}) : weights[i]);
    const bool kept =
        !last || last == first_contents[i] || (evaluating() && counts_batches(weight));
    // A joint method has its batch norms written out, so only their running statistics show them.
    if (method_.joint && !kept && is_floating(original.dtype()) && trace_.training_work.empty()) {
      trace_.training_work = text("the update of '", weight.names.at(0), "'");
    }
    trace_.updates.push_back(kept ? Value()
                                  : cast(reshape(last, original.shape()), original.dtype()));
    trace_.gradients.push_back(weight.gradient ? scope.value({*weight.gradient}) : Value());
  }
  trace_.first_outputs = trace_.outputs;
  return std::move(trace_);
}

void Tracer::add_output(const Alias& output) {
  refuse_if(!output.recipe, "an output of None");
  const Values lengths = memory_.lengths_of(output);
  for (int64_t axis = 0; kHasBounds && axis < std::ssize(lengths); ++axis) {
    if (!lengths[axis]) continue;
    trace_.bounded_axes.push_back({trace_.outputs.size(), axis});
    trace_.lengths.push_back(lengths[axis]);
  }
  trace_.outputs.push_back(as_output(
      kHasComplex && output.imaginary ? read_pairs(output) : memory_.read_padded(output)));
}

Value Tracer::random_key() {
  trace_.is_random = true;
  mark_training_work();
  // An odd factor spreads the keys of consecutive steps, so that their calls' keys do not meet.
  constexpr int64_t kSpread = 0x5851F42D4C957F2D;
  const Value key = request_.random_key ? request_.random_key : integer(graph_, 0);
  return key * integer(graph_, kSpread) + integer(graph_, ++random_calls_);
}

void Tracer::mark_training_work() {
  if (trace_.training_work.empty()) trace_.training_work = place();
}

void Tracer::write(std::string_view parameter, Value value) {
  const auto found = std::ranges::find(arguments_->parameters, parameter, &Parameter::name);
  require(found != arguments_->parameters.end() && found->written, ErrorCode::internal,
          "the schema does not let '", parameter, "' be written to");
  overwrite(arguments_->scope.alias(found->argument), value, false);
}

Value Tracer::limit(Value x, int64_t axis, Value length) {
  limits_.push_back({x, wrap_axis(axis, x.rank()), length});
  return x;
}

void Tracer::run_calls(const formats::Body& body, Scope& scope) {
  for (const Call& call : body.calls) {
    const size_t fixed_lengths = memory_.fixed_length_count();
    Aliases results;
    try {
      if (!is_region(call.target)) results = run_call(call, scope);
    } catch (const Failure& failure) {
      throw failure.within(describe(call));
    }
    if (is_region(call.target)) results = run_region(call, scope);
    const bool is_number = !results.empty() && results[0].recipe && results[0].recipe.rank() == 0 &&
                           !results[0].imaginary;
    const Value number = is_number ? memory_.read_padded(results[0]) : Value();
    trace_.calls.push_back({&call, graph_.value_count(), number});
    for (size_t i = 0; i < std::min(results.size(), call.results.size()); ++i) {
      if (const auto& variable = call.results[i])
        scope.define(*variable, kHasBounds ? memory_.with_fixed_lengths(results[i]) : results[i]);
    }
    if (kHasBounds && memory_.fixed_length_count() > fixed_lengths) scope.apply_fixed_lengths();
  }
}

Aliases Tracer::run_call(const Call& call, const Scope& scope) {
  if (kHasComplex && is_complex_call(call, scope)) return run_complex(call, scope);
  const std::optional<Definition> definition = find_definition(call.target, call.overload);
  refuse_if(!definition, "this operator");
  return run_defined(*definition, call, scope);
}

Aliases Tracer::run_defined(const Definition& definition, const Call& call, const Scope& scope) {
  if (kHasBounds && is_bounded_call(call, scope)) return run_bounded(definition, call, scope);
  return run_operator(definition, call, scope);
}

Aliases Tracer::run_local(const LocalCall& local) {
  return run_call(local.call, scope_of(local.operands));
}

Scope Tracer::scope_of(const Aliases& operands) {
  Scope scope(graph_, memory_, operands.size());
  for (uint32_t i = 0; i < operands.size(); ++i) scope.define({i}, operands[i]);
  return scope;
}

Aliases Tracer::run_operator(const Definition& definition, const Call& call, const Scope& scope) {
  Arguments arguments(scope, bind(definition.schema, call), widest_type_);
  const Parameter* target = result_parameter(definition, arguments.parameters);
  if (definition.aliasing != Aliasing::none) {
    refuse_if(target != nullptr, "a view with an argument 'out'");
    call_ = &call;
    return run_view(definition, arguments);
  }

  const Values results = evaluate(definition, call, arguments);
  if (target == nullptr) return allocate_results(results, arguments);
  const Alias written = scope.alias(target->argument);
  refuse_if(results.size() != (gives_complex_ ? 2 : 1) ||
                gives_complex_ != (written.imaginary != nullptr) || !limits_.empty(),
            "this form of the operator");
  overwrite({written.storage, written.recipe}, results[0], records_gradients_);
  if (gives_complex_) overwrite(*written.imaginary, results[1], records_gradients_);
  return {written};
}

Values Tracer::evaluate(const Definition& definition, const Call& call,
                        const Arguments& arguments) {
  call_ = &call;
  arguments_ = &arguments;
  gives_complex_ = false;
  limits_.clear();
  Values results = definition.function(*this, arguments);
  for (Value& result : results) {
    if (!arguments.requested_type || !result || !is_floating(result.dtype())) continue;
    const Value computed = std::exchange(result, cast(result, *arguments.requested_type));
    for (Limit& limit : limits_) limit.x = limit.x == computed ? result : limit.x;
  }
  return results;
}

Aliases Tracer::run_view(const Definition& definition, Arguments& arguments) {
  Alias self = arguments.scope.alias(arguments.parameters.at(0).argument);
  expect(static_cast<bool>(self.recipe), "the first argument must be a tensor");
  if (!records_gradients_ || definition.aliasing == Aliasing::detached) self = memory_.detach(self);
  if (definition.aliasing == Aliasing::view_if_unchanged) {
    gives_complex_ = false;
    limits_.clear();
    const Values results = definition.function(*this, arguments);
    const bool* copies = find_literal<bool>(arguments.parameters, "copy");
    const bool unchanged = results[0] == arguments.scope.value(arguments.parameters[0].argument) &&
                           (copies == nullptr || !*copies);
    return unchanged ? Aliases{self} : allocate_results(results, arguments);
  }
  arguments.first = self.recipe;
  Aliases views;
  for (const Value recipe : definition.function(*this, arguments)) {
    const Alias view{self.storage, recipe};
    if (definition.copying) {
      views.push_back(memory_.allocate(memory_.read(view)));
    } else {
      const bool certain = definition.aliasing != Aliasing::view_if_possible;
      views.push_back(certain ? view : memory_.view_or_copy(view));
    }
  }
  return views;
}

Aliases Tracer::allocate_results(const Values& results, const Arguments& arguments) {
  Aliases aliases;
  for (Value result : results) {
    // Many operators, but not all, keep the memory order of an operand of the result's shape.
    const auto may_reorder = [&](const Parameter& parameter) {
      if (!std::holds_alternative<formats::Variable>(parameter.argument.value)) return false;
      const Alias operand = arguments.scope.alias(parameter.argument);
      return operand.recipe && operand.recipe.shape() == result.shape() &&
             !Memory::is_row_major(operand);
    };
    const auto limit = std::ranges::find(limits_, result, &Limit::x);
    if (kHasBounds && limit != limits_.end()) {
      Bounded y = {result, Values(result.shape().size())};
      y.lengths[limit->axis] = limit->length;
      aliases.push_back(
          allocate_limited(with_padding(y, scalar(graph_, 0, result.dtype())), y.lengths));
      continue;
    }
    if (result && !records_gradients_ && !result.is(Primitive::scalar)) {
      result = stop_gradient(result);
    }
    aliases.push_back(memory_.allocate(
        result,
        !result || (!gives_complex_ && std::ranges::none_of(arguments.parameters, may_reorder))));
  }
  if (kHasComplex && gives_complex_)
    return {{aliases[0].storage, aliases[0].recipe, std::make_shared<Alias>(aliases[1])}};
  return aliases;
}

void Tracer::overwrite(const Alias& target, Value value, bool recorded) {
  refuse_if(target.imaginary != nullptr, "writing a real result to a complex tensor");
  expect(target.recipe && value, "the argument to write to must be a tensor");
  expect(value.shape() == target.recipe.shape(), "a result of shape ", value.shape(),
         " cannot be written to a tensor of shape ", target.recipe.shape());
  memory_.write(target, cast(value, target.recipe.dtype()), recorded);
}

Trace trace(Graph& graph, const formats::Method& method, const TraceRequest& request) {
  return Tracer(graph, method, request).run();
}

}  // namespace penlight::aten
