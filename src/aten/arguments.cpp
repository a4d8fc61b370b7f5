#include "aten/arguments.h"

#include <algorithm>

#include "aten/operands.h"
#include "aten/precision.h"

namespace penlight::aten {
namespace {

using formats::Argument;

template <class T>
const T* literal(const Parameter& parameter) {
  return std::get_if<T>(&parameter.argument.value);
}

[[noreturn]] void mistyped(const Parameter& parameter, const char* wanted) {
  fail(ErrorCode::unsupported, "the argument '", parameter.name, "' must be ", wanted);
}

/// The argument's items: none for None, and one for what is not a list.
std::span<const Argument> items(const Parameter& parameter) {
  if (const auto* list = literal<Argument::List>(parameter)) return *list;
  return {&parameter.argument, literal<std::monostate>(parameter) != nullptr ? 0U : 1U};
}

/// x, in the type that the call computes in.
Value as_computed(const Arguments& arguments, Value x) {
  if (!x || !is_floating(x.dtype())) return x;
  if (arguments.requested_type == DType::float64) return cast(x, DType::float64);
  if (x.dtype() != DType::float64 || x.rank() > 0) return x;
  if (arguments.promoted_type() == DType::float64) return x;
  const std::optional<double> number = known_number(x);
  return number ? scalar(x.graph(), within_range(*number, arguments.widest_type))
                : cast(x, DType::float32);
}

Value tensor(const Arguments& arguments, const Parameter& parameter, const Argument& item) {
  const Value x = arguments.scope.value(item);
  if (!x && !parameter.takes_none) mistyped(parameter, "a tensor");
  return as_computed(arguments, x);
}

template <class T>
T number(const Arguments& arguments, const Parameter& parameter, const Argument& item) {
  if (const auto* direct = std::get_if<T>(&item.value)) return *direct;
  const Value x = arguments.scope.value(item);
  if (!x || x.size() != 1) mistyped(parameter, "a number");
  std::optional<T> known;
  if constexpr (std::is_floating_point_v<T>) {
    known = known_number(x);
  } else {
    if (is_floating(x.dtype())) mistyped(parameter, "an integer");
    known = known_integer(x);
  }
  refuse_if(!known, "an argument '", parameter.name, "' that depends on data");
  return *known;
}

template <class T>
std::vector<T> numbers(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  std::vector<T> list;
  for (const Argument& item : items(parameter)) {
    list.push_back(number<T>(arguments, parameter, item));
  }
  return list;
}

template <class T>
std::optional<T> unless_none(const Arguments& arguments, size_t position) {
  if (literal<std::monostate>(arguments.parameters.at(position)) != nullptr) return std::nullopt;
  return read<T>(arguments, position);
}

}  // namespace

Alias Scope::alias(const Argument& argument) const {
  const auto* variable = std::get_if<formats::Variable>(&argument.value);
  return variable != nullptr ? variables_[variable->index] : memory_.allocate(value(argument));
}

Value Scope::value(const Argument& argument) const {
  const auto& held = argument.value;
  if (const auto* variable = std::get_if<formats::Variable>(&held)) {
    return memory_.read(variables_[variable->index]);
  }
  if (const auto* whole = std::get_if<int64_t>(&held)) return integer(graph_, *whole);
  if (const auto* real = std::get_if<double>(&held)) return scalar(graph_, *real, DType::float64);
  if (const auto* flag = std::get_if<bool>(&held)) {
    return integer(graph_, *flag ? 1 : 0, DType::boolean);
  }
  require(std::holds_alternative<std::monostate>(held), ErrorCode::unsupported,
          "an argument is neither the tensor nor the real number that is needed");
  return {};
}

Arguments::Arguments(const Scope& variables, std::vector<Parameter> given, DType widest)
    : scope(variables), parameters(std::move(given)), widest_type(widest) {
  const auto* dtype = find_literal<DType>(parameters, "dtype");
  if (dtype != nullptr && is_floating(*dtype)) requested_type = std::min(real_type(*dtype), widest);
}

DType Arguments::promoted_type() const {
  if (promoted_type_) return *promoted_type_;
  Values tensors;
  for (const Parameter& parameter : parameters) {
    for (const Argument& item : items(parameter)) {
      if (!std::holds_alternative<formats::Variable>(item.value)) continue;
      Alias real = scope.alias(item);
      real.imaginary.reset();
      const Value x = scope.memory().read(real);
      if (x && !(x.is(Primitive::scalar) && x.dtype() == DType::float64)) tensors.push_back(x);
    }
  }
  return promoted_type_.emplace(std::min(real_type(common_type(tensors)), widest_type));
}

template <>
Value read(const Arguments& arguments, size_t position) {
  if (position == 0 && arguments.first) return arguments.first;
  const Parameter& parameter = arguments.parameters.at(position);
  return tensor(arguments, parameter, parameter.argument);
}

template <>
Values read(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  Values list;
  for (const Argument& item : items(parameter)) list.push_back(tensor(arguments, parameter, item));
  return list;
}

template <>
Complex read(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  const auto part = [&](Value x) { return x ? as_computed(arguments, floating(x)) : x; };
  if (const auto* number = literal<formats::ComplexNumber>(parameter)) {
    return {part(arguments.scope.value({number->real})),
            part(arguments.scope.value({number->imaginary}))};
  }
  Alias x = arguments.scope.alias(parameter.argument);
  if (!x.recipe && !parameter.takes_none) mistyped(parameter, "a tensor");
  const std::shared_ptr<const Alias> imaginary = std::exchange(x.imaginary, nullptr);
  Memory& memory = arguments.scope.memory();
  return {part(memory.read(x)), imaginary ? part(memory.read(*imaginary)) : Value()};
}

template <>
Number read(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  const Value x = arguments.scope.value(parameter.argument);
  if (!x || x.rank() != 0) mistyped(parameter, "a number");
  return {x};
}

template <>
int64_t read(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  return number<int64_t>(arguments, parameter, parameter.argument);
}

template <>
double read(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  return within_range(number<double>(arguments, parameter, parameter.argument),
                      arguments.widest_type);
}

template <>
bool read(const Arguments& arguments, size_t position) {
  return read<int64_t>(arguments, position) != 0;
}

template <>
DType read(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  const auto* dtype = literal<DType>(parameter);
  if (dtype == nullptr) mistyped(parameter, "a boolean, integer or floating-point type");
  return is_floating(*dtype) ? std::min(real_type(*dtype), arguments.widest_type) : *dtype;
}

template <>
ExactType read(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  if (const auto* dtype = literal<DType>(parameter))
    return {std::min(*dtype, arguments.widest_type)};
  if (literal<formats::Variable>(parameter) != nullptr) {
    if (const Value like = arguments.scope.value(parameter.argument)) return {like.dtype()};
  }
  return {unless_none<DType>(arguments, position)};
}

template <>
std::string_view read(const Arguments& arguments, size_t position) {
  const Parameter& parameter = arguments.parameters.at(position);
  if (const auto* words = literal<std::string>(parameter)) return *words;
  if (literal<std::monostate>(parameter) == nullptr) mistyped(parameter, "a string");
  return {};
}

template <>
Ints read(const Arguments& arguments, size_t position) {
  return numbers<int64_t>(arguments, position);
}

template <>
Doubles read(const Arguments& arguments, size_t position) {
  return numbers<double>(arguments, position);
}

template <>
std::optional<bool> read(const Arguments& arguments, size_t position) {
  return unless_none<bool>(arguments, position);
}

template <>
std::optional<int64_t> read(const Arguments& arguments, size_t position) {
  return unless_none<int64_t>(arguments, position);
}

template <>
std::optional<double> read(const Arguments& arguments, size_t position) {
  return unless_none<double>(arguments, position);
}

template <>
std::optional<DType> read(const Arguments& arguments, size_t position) {
  return unless_none<DType>(arguments, position);
}

template <>
std::optional<Ints> read(const Arguments& arguments, size_t position) {
  return unless_none<Ints>(arguments, position);
}

}  // namespace penlight::aten
