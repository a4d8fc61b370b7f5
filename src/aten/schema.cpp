#include "aten/schema.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "core/error.h"

namespace penlight::aten {
namespace {

using formats::Argument;

/// Removes and returns what comes before the first comma outside brackets.
std::string_view take_item(std::string_view& items) {
  size_t end = items.find_first_of(",[");
  if (end != std::string_view::npos && items[end] == '[') {
    end = items.find(',', items.find(']', end));
  }
  const std::string_view item = items.substr(0, end);
  items.remove_prefix(std::min(items.find_first_not_of(", ", item.size()), items.size()));
  return item;
}

Argument parse_literal(std::string_view literal) {
  if (literal == "None") return {};
  if (literal == "True" || literal == "False") return {literal == "True"};
  std::string_view inside = literal.substr(1, literal.size() - 2);
  if (literal.front() == '\'') return {std::string(inside)};
  if (literal.front() == '[') {
    Argument::List list;
    while (!inside.empty()) list.push_back(parse_literal(take_item(inside)));
    return {std::move(list)};
  }
  // strtod would read the decimal point of the host program's locale, so the point is moved into
  // the exponent: 1.5e-3 is 15e-4.
  std::string digits(literal.substr(0, literal.find('e')));
  const size_t point = digits.find('.');
  if (point == std::string::npos && digits.size() == literal.size()) {
    return {static_cast<int64_t>(std::strtoll(digits.c_str(), nullptr, 10))};
  }
  int64_t exponent = 0;
  if (digits.size() < literal.size()) {
    exponent = std::get<int64_t>(parse_literal(literal.substr(digits.size() + 1)).value);
  }
  if (point != std::string::npos) exponent -= std::ssize(digits.erase(point, 1).substr(point));
  return {std::strtod(text(digits, "e", exponent).c_str(), nullptr)};
}

bool is_none(const Argument& argument) {
  return std::holds_alternative<std::monostate>(argument.value);
}

/// Whether an argument that the schema does not list leaves every value as it is.
bool is_immaterial(const formats::NamedArgument& given) {
  constexpr std::string_view kNames[] = {"layout",        "device",       "pin_memory",
                                         "memory_format", "non_blocking", "generator"};
  return is_none(given.argument) || std::ranges::find(kNames, given.name) != std::end(kNames);
}

/// An in-place variant may call its first argument "self" where the operator itself does not.
bool is_positional(const formats::Call& call, size_t position) {
  const std::string& name = call.arguments[position].name;
  return name.empty() || (position == 0 && name == "self");
}

const Argument* find_argument(const formats::Call& call, std::string_view name, size_t position) {
  if (position < call.arguments.size() && is_positional(call, position)) {
    return &call.arguments[position].argument;
  }
  const auto found = std::ranges::find(call.arguments, name, &formats::NamedArgument::name);
  return found == call.arguments.end() ? nullptr : &found->argument;
}

Parameter bind_parameter(std::string_view declaration, const formats::Call& call, size_t position) {
  const std::string_view name = declaration.substr(0, declaration.find_first_of("?!="));
  Parameter parameter{.name = name, .written = declaration.find('!') != std::string_view::npos};
  parameter.takes_none = parameter.written || declaration.ends_with("=None") ||
                         declaration.find('?') != std::string_view::npos;
  if (const Argument* given = find_argument(call, name, position)) {
    parameter.argument = *given;
  } else if (const size_t equals = declaration.find('='); equals != std::string_view::npos) {
    parameter.argument = parse_literal(declaration.substr(equals + 1));
  }
  if (name == "dtype" && is_none(parameter.argument) && call.result_dtype) {
    parameter.argument.value = *call.result_dtype;
  }
  require(parameter.takes_none || !is_none(parameter.argument), ErrorCode::unsupported,
          "a call without the argument '", name, "' is not supported");
  return parameter;
}

}  // namespace

std::vector<Parameter> bind(std::string_view schema, const formats::Call& call) {
  std::string_view declarations = schema.substr(schema.find('(') + 1);
  declarations.remove_suffix(1);
  std::vector<Parameter> parameters;
  while (!declarations.empty()) {
    parameters.push_back(bind_parameter(take_item(declarations), call, parameters.size()));
  }
  if (std::ranges::count(call.arguments, kOut, &formats::NamedArgument::name) > 0) {
    parameters.push_back(bind_parameter("out!", call, call.arguments.size()));
  }
  for (size_t position = 0; position < call.arguments.size(); ++position) {
    const formats::NamedArgument& given = call.arguments[position];
    if (is_immaterial(given)) continue;
    if (is_positional(call, position)) {
      require(position < parameters.size(), ErrorCode::unsupported, "a call with ", position + 1,
              " arguments is not supported");
    } else {
      require(std::ranges::find(parameters, given.name, &Parameter::name) != parameters.end(),
              ErrorCode::unsupported, "the argument '", given.name, "' is not supported");
    }
  }
  return parameters;
}

}  // namespace penlight::aten
