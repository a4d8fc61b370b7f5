// The tables of the operators on tensors in general.
#pragma once

#include <vector>

#include "aten/operator.h"

namespace penlight::aten {

Table arithmetic_operators();
Table comparison_operators();
Table creation_operators();
Table einsum_operators();
Table function_operators();
Table defined_function_operators();
Table indexing_operators();
Table joining_operators();
Table number_operators();
Table polynomial_operators();
Table product_operators();
Table random_operators();
Table rearranging_operators();
Table reduction_operators();
Table scattering_operators();
Table selecting_operators();
Table sequence_operators();
Table sorting_operators();
Table special_operators();
Table view_operators();

inline std::vector<Table> tensor_tables() {
  return {arithmetic_operators(), comparison_operators(), creation_operators(),
          einsum_operators(),     function_operators(),   defined_function_operators(),
          indexing_operators(),   joining_operators(),    number_operators(),
          product_operators(),    random_operators(),     rearranging_operators(),
          reduction_operators(),  scattering_operators(), sequence_operators(),
          selecting_operators(),  sorting_operators(),    special_operators(),
          polynomial_operators(), view_operators()};
}

}  // namespace penlight::aten
