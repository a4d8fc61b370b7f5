// What each primitive needs so that its operands' padding does no harm.
#pragma once

#include "aten/bounded/bounded.h"

namespace penlight::aten {

/// Throws `unsupported` if the condition holds.
void refuse_bounded_if(bool condition, const char* use = "this use of");

/// The node's operands, with padding that leaves alone the positions of its result that count.
/// `lengths` are the result's. The gradient of padding, which may be NaN, ends where padding
/// begins.
graph::Values harmless_operands(const graph::Node& node, const std::vector<Bounded>& operands,
                                const graph::Values& lengths);

}  // namespace penlight::aten
