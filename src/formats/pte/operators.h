// From the operators of a .pte, which write to `out` arguments, to their functional forms.
#pragma once

#include <string_view>
#include <vector>

#include "formats/program.h"

namespace penlight::formats::pte {

/// The call with no results yet. `name` is such as "aten::add", and `operands` lack the `out`s.
Call functional_call(std::string_view name, std::string_view overload,
                     std::vector<Argument> operands);

}  // namespace penlight::formats::pte
