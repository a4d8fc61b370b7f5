// Matches a call's arguments with the parameters of an operator's schema.
#pragma once

#include <string_view>
#include <vector>

#include "formats/program.h"

namespace penlight::aten {

struct Parameter {
  std::string_view name;
  /// The call's argument, or else the default.
  formats::Argument argument;
  bool takes_none = false;
  /// Whether the operator may write to the argument.
  bool written = false;
};

inline constexpr std::string_view kOut = "out";

/// The schema's parameters, in order, then `out` if the call names one. Throws `unsupported` if the
/// call does not fit them, as one of an overload that we lack does not.
std::vector<Parameter> bind(std::string_view schema, const formats::Call& call);

/// The argument of the parameter with this name, if there is one and it is a literal T.
template <class T>
const T* find_literal(const std::vector<Parameter>& parameters, std::string_view name) {
  for (const Parameter& parameter : parameters) {
    if (parameter.name == name) return std::get_if<T>(&parameter.argument.value);
  }
  return nullptr;
}

}  // namespace penlight::aten
