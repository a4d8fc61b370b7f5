// How the tracer runs a call on bounded tensors, or on sizes that depend on data.
#include <algorithm>

#include "aten/bounded/padding.h"
#include "aten/formulas.h"
#include "aten/tracer.h"

namespace penlight::aten {

using formats::Argument;
using formats::Call;

namespace {

bool is_on_numbers(const Call& call) {
  return is_always_kept(text(call.target.substr(0, call.target.find('.')), "::")) ||
         call.target == "aten._assert_scalar" || call.target.starts_with("aten.sym_constrain");
}

/// The positions start, start + step, ... of x along the axis, as many as `length` says.
Bounded cut(Bounded x, int64_t axis, Value start, int64_t step, Value length, int64_t room) {
  const std::optional<int64_t> known = known_integer(start);
  room = std::min(room, ceil_div(x.value.size(axis) - known.value_or(0), step));
  x.value = known ? slice(x.value, axis, *known, room, step)
                  : take_slices(x.value, axis, start + iota(start.graph(), room) * step);
  x.lengths.resize(x.value.shape().size());
  x.lengths[axis] = length;
  return x;
}

}  // namespace

/// An axis with no room is static. One with room for one gets more, or it would broadcast.
Alias Tracer::allocate_limited(Value x, Values lengths) {
  for (int64_t axis = 0; axis < std::ssize(lengths); ++axis) {
    if (x.size(axis) == 0) lengths[axis] = {};
    if (!lengths[axis]) continue;
    bounds_.emplace(lengths[axis].id(), x.size(axis));
    if (x.size(axis) == 1) x = concatenate({x, full_like(x, 0)}, axis);
  }
  if (std::ranges::count(lengths, Value()) == std::ssize(lengths)) lengths.clear();
  if (x && !records_gradients_ && !x.is(Primitive::scalar)) x = stop_gradient(x);
  return memory_.allocate_bounded(x, std::move(lengths));
}

bool Tracer::is_bounded_call(const Call& call, const Scope& scope) const {
  // A slice may end, and a topk stop, where data says.
  const bool may_cut = call.target.starts_with("aten.slice") || call.target == "aten.topk";
  if (bounds_.empty() && !may_cut) return false;
  const LocalCall local(call, scope);
  return std::ranges::any_of(local.operands, [&](const Alias& x) {
    if (!memory_.lengths_of(x).empty()) return true;
    if (!x.recipe || x.imaginary || x.recipe.rank() > 0 || is_floating(x.recipe.dtype()))
      return false;
    const Value number = scope.memory().read(x);
    return bounds_.contains(number.id()) || comparisons_.contains(number.id()) ||
           (may_cut && &x != local.operands.data() && !known_number(number));
  });
}

Aliases Tracer::run_bounded(const Definition& definition, const Call& call, const Scope& scope) {
  const LocalCall local(call, scope);
  if (is_on_numbers(call)) return run_on_sizes(definition, local);
  call_ = &call;
  const Arguments arguments(scope, bind(definition.schema, call), widest_type_);
  std::optional<Aliases> results = run_cut(call, arguments);
  if (!results) results = run_lifted(definition, local);

  if (const Parameter* target = result_parameter(definition, arguments.parameters)) {
    const Alias written = scope.alias(target->argument);
    refuse_bounded_if(written.imaginary || results->at(0).imaginary, "a complex write with");
    refuse_bounded_if(results->size() != 1 || memory_.lengths_of(written).size() !=
                                                  memory_.lengths_of(results->at(0)).size());
    overwrite(written, memory_.read_padded(results->at(0)), records_gradients_);
    return {written};
  }
  if (definition.aliasing == Aliasing::none || definition.copying) return *results;
  const Alias self = scope.alias(arguments.parameters.at(0).argument);
  for (Alias& view : *results) {
    if (definition.aliasing == Aliasing::detached) {
      view = allocate_limited(stop_gradient(memory_.read_padded(view)), memory_.lengths_of(view));
    }
    if (memory_.read_padded(view) == memory_.read_padded(self) &&
        memory_.lengths_of(view) == memory_.lengths_of(self)) {
      view = self;
    } else if (definition.aliasing != Aliasing::view_if_unchanged) {
      memory_.entangle(view, self);
    }
  }
  return *results;
}

/// The result is bounded too if the operator never falls as its operands rise.
Aliases Tracer::run_on_sizes(const Definition& definition, const LocalCall& local) {
  const Aliases results = run_operator(definition, local.call, scope_of(local.operands));
  const std::string_view name = selection_key(local.call.target);
  if (name == "eq" && local.operands.size() == 1) {
    for (const auto& [key, argument] : local.call.arguments) {
      const auto* number = std::get_if<int64_t>(&argument.value);
      if (number != nullptr)
        comparisons_[memory_.read(results.at(0)).id()] = {memory_.read(local.operands[0]), *number};
    }
  }
  if (name == "_assert_scalar") {
    // The model has fixed a size, and may go on to meet static tensors with it.
    const auto found = comparisons_.find(memory_.read(local.operands.at(0)).id());
    if (found != comparisons_.end()) memory_.fix_length(found->second.first, found->second.second);
  }
  const bool falls_with_second = name == "sub" || name == "floordiv";
  if (!falls_with_second && name != "add" && name != "mul" && name != "sym_min" &&
      name != "sym_max") {
    return results;
  }
  LocalCall largest = local;
  for (Alias& operand : largest.operands) {
    const Value x = memory_.read(operand);
    const auto bound = bounds_.find(x.id());
    if (bound == bounds_.end()) continue;
    const auto* last = std::get_if<formats::Variable>(&local.call.arguments.back().argument.value);
    if (falls_with_second && last != nullptr && &operand == &largest.operands[last->index])
      return results;
    operand = memory_.allocate(integer(graph_, bound->second));
  }
  const Value most =
      memory_.read(run_operator(definition, largest.call, scope_of(largest.operands)).at(0));
  if (most.dtype() == DType::int64 && known_integer(most) > 0) {
    bounds_.emplace(memory_.read(results.at(0)).id(), known_integer(most).value_or(0));
  }
  return results;
}

/// A size stays the number that it is, unless the operator needs to know it.
Aliases Tracer::run_lifted(const Definition& definition, const LocalCall& local) {
  std::vector<Bounded> operands;
  for (const Alias& x : local.operands) {
    const Alias real = {x.storage, x.recipe};
    operands.push_back({memory_.read_padded(real), memory_.lengths_of(real)});
    if (x.imaginary)
      operands.push_back({memory_.read_padded(*x.imaginary), memory_.lengths_of(*x.imaginary)});
  }
  const Values earlier_guards = trace_.guards;
  const int64_t earlier_draws = random_calls_;
  size_t result_count = 0;
  std::vector<Limit> limits;
  // It gives the results, the lengths that the operator declares, and its guards.
  const auto formula = [&](const Values& given) {
    Aliases parts;
    for (const Value x : given) parts.push_back(memory_.allocate(x, /*row_major=*/false));
    Aliases aliases;
    size_t part = 0;
    for (const Alias& x : local.operands) {
      aliases.push_back(parts[part++]);
      if (x.imaginary) aliases.back().imaginary = std::make_shared<Alias>(parts[part++]);
    }
    const Scope scope = scope_of(aliases);
    trace_.guards.clear();
    random_calls_ = earlier_draws;
    Values results = evaluate(definition, local.call,
                              {scope, bind(definition.schema, local.call), widest_type_});
    for (size_t i = 0; i < given.size(); ++i)
      refuse_bounded_if(memory_.read(parts[i]) != given[i], "a norm's statistics over");
    result_count = results.size();
    limits = std::exchange(limits_, {});
    for (const Limit& limit : limits) results.push_back(limit.length);
    for (Limit& limit : limits)
      limit.place = static_cast<size_t>(std::ranges::find(results, limit.x) - results.begin());
    results.insert(results.end(), trace_.guards.begin(), trace_.guards.end());
    return results;
  };
  Lifted lifted;
  try {
    lifted = lift(operands, place(), formula);
  } catch (const Failure& failure) {
    bool has_sizes = false;
    for (Bounded& x : operands) {
      const auto bound = x.value ? bounds_.find(x.value.id()) : bounds_.end();
      if (bound != bounds_.end()) x.most = std::max<int64_t>(bound->second, 2);
      has_sizes |= x.most > 0;
    }
    if (!has_sizes || failure.code() != ErrorCode::unsupported) throw;
    lifted = lift(operands, place(), formula);
  }

  std::vector<Bounded>& found = lifted.results;
  trace_.guards = earlier_guards;
  trace_.guards.insert(trace_.guards.end(), lifted.guards.begin(), lifted.guards.end());
  for (size_t i = result_count + limits.size(); i < found.size(); ++i) {
    if (found[i].value.is(Primitive::check)) guard(found[i].value);
  }
  for (size_t i = 0; i < limits.size(); ++i) {
    Bounded& result = found.at(limits[i].place);
    result.lengths[limits[i].axis] = found[result_count + i].value;
    result.value = with_padding(result, scalar(graph_, 0, result.value.dtype()));
  }
  Aliases results;
  for (const Bounded& y : std::span(found).first(result_count))
    results.push_back(allocate_limited(y.value, y.lengths));
  if (gives_complex_) {
    results[0].imaginary = std::make_shared<Alias>(results.at(1));
    results.resize(1);
  }
  // A size is as large as it was at the bounds.
  if (local.call.target.starts_with("aten.sym_") && result_count == 1) {
    Values padded;
    for (const Bounded& x : operands) padded.push_back(x.value);
    const Values guards = trace_.guards;
    const std::optional<int64_t> most = known_integer(formula(padded)[0]);
    trace_.guards = guards;
    if (most && !known_number(found[0].value)) bounds_.emplace(found[0].value.id(), *most);
  }
  return results;
}

/// A slice or a topk whose length is no multiple of another.
std::optional<Aliases> Tracer::run_cut(const Call& call, const Arguments& arguments) {
  const std::string_view name = selection_key(call.target);
  if (name != "slice" && name != "topk") return std::nullopt;
  const Alias self = arguments.scope.alias(arguments.parameters[0].argument);
  const Bounded x = {memory_.read_padded(self), memory_.lengths_of(self)};
  expect(x.value && x.value.rank() > 0, "the tensor has no dimensions");
  const int64_t axis = axis_of(x.value, read<int64_t>(arguments, name == "slice" ? 1 : 2));
  const int64_t size = x.value.size(axis);
  const bool is_bounded = !x.lengths.empty() && x.lengths[axis];
  const Value length = is_bounded ? x.lengths[axis] : integer(graph_, size);
  const auto number_at = [&](size_t position) {
    const Value given = arguments.scope.value(arguments.parameters[position].argument);
    expect(!given || (given.size() == 1 && is_integer(given.dtype())),
           "a position must be an integer");
    return given ? converted(reshape(given, {}), DType::int64) : given;
  };
  const auto is_known = [](Value number) { return !number || known_number(number); };
  const auto most_of = [&](Value number) {
    const auto bound = bounds_.find(number.id());
    const int64_t most =
        bound != bounds_.end() ? bound->second : known_integer(number).value_or(size);
    return most < 0 ? size : most;
  };
  const auto allocate = [&](const Bounded& y) {
    return allocate_limited(with_padding(y, scalar(graph_, 0, y.value.dtype())), y.lengths);
  };

  if (name == "topk") {
    const Value k = number_at(1);
    if (is_known(k)) return std::nullopt;
    guard(check(wide(logical_and(k >= 0, k <= length)),
                {1, 1, kInvalid, text(place(), ": k is out of range")}));
    const bool largest = read<bool>(arguments, 3);
    const Lifted sorted = lift({x}, place(), [&](const Values& given) {
      const Value order = argsort(stop_gradient(wide(given[0])), axis, largest);
      return Values{gather(given[0], axis, order), order};
    });
    Aliases results;
    for (const Bounded& y : sorted.results)
      results.push_back(allocate(cut(y, axis, integer(graph_, 0), 1, k, most_of(k))));
    return results;
  }

  const Value start = number_at(2);
  const Value end = number_at(3);
  const auto step = read<int64_t>(arguments, 4);
  expect(step > 0 && step <= kMaxElements, "the step must be positive, not ", step);
  if (!is_bounded && is_known(start) && is_known(end)) return std::nullopt;
  const std::optional<int64_t> known_start = start ? known_integer(start) : 0;
  const bool reaches_end = !end || end == length || known_integer(end) >= size;
  if (known_start == 0 && reaches_end && step == 1)
    return Aliases{allocate_limited(x.value, x.lengths)};
  const auto held = [&](Value at) {
    return minimum(maximum(where(at < 0, at + length, at), 0), length);
  };
  const Value first =
      known_start >= 0 ? integer(graph_, std::min(known_start.value_or(0), size)) : held(start);
  const Value span = maximum((reaches_end ? length : held(end)) - first, 0);
  const int64_t room =
      reaches_end ? size : std::max<int64_t>(most_of(end) - known_integer(first).value_or(0), 0);
  return Aliases{allocate(cut(x, axis, first, step, step == 1 ? span : (span + (step - 1)) / step,
                              ceil_div(room, step)))};
}

}  // namespace penlight::aten
