// The tables of the neural-network operators.
#pragma once

#include <vector>

#include "aten/operator.h"

namespace penlight::aten {

inline std::vector<Table> neural_tables() { return {}; }

}  // namespace penlight::aten
