// Finds the table row that serves a call.
#pragma once

#include <optional>
#include <string_view>

#include "aten/operator.h"
#include "aten/schema.h"

namespace penlight::aten {

struct Definition {
  const char* schema = nullptr;
  Values (*function)(Context&, const Arguments&) = nullptr;
  Aliasing aliasing = Aliasing::none;
  /// The row's result is to be written to the first argument, as by "add_".
  bool in_place = false;
  /// The row's views are to be copied, as by "view_copy".
  bool copying = false;
};

std::optional<Definition> find_definition(std::string_view target, std::string_view overload);

/// The parameter whose argument receives the result; null if the result is a new tensor or a view.
const Parameter* result_parameter(const Definition& definition,
                                  const std::vector<Parameter>& parameters);

}  // namespace penlight::aten
