// The tables of the operators on tensors in general.
#pragma once

#include <vector>

#include "aten/operator.h"

namespace penlight::aten {

Table arithmetic_operators();
Table comparison_operators();
Table creation_operators();
Table function_operators();
Table number_operators();
Table product_operators();
Table reduction_operators();
Table view_operators();

inline std::vector<Table> tensor_tables() {
  return {arithmetic_operators(), comparison_operators(), creation_operators(),
          function_operators(),   number_operators(),     product_operators(),
          reduction_operators(),  view_operators()};
}

}  // namespace penlight::aten
