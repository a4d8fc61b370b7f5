// Finds the table row that serves a call.
#pragma once

#include <optional>
#include <string_view>

#include "aten/operator.h"

namespace penlight::aten {

Table arithmetic_operators();
Table comparison_operators();
Table creation_operators();
Table function_operators();
Table indexing_operators();
Table joining_operators();
Table number_operators();
Table product_operators();
Table random_operators();
Table rearranging_operators();
Table reduction_operators();
Table scattering_operators();
Table sequence_operators();
Table sorting_operators();
Table view_operators();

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

}  // namespace penlight::aten
