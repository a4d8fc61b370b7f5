// Rules that remove arithmetic. None changes a result, but for the sign of a zero.
#pragma once

#include "graph/graph.h"

namespace penlight::passes {

/// x + 0, x - 0, x * 1 and x / 1 are x.
graph::Value drop_neutral_operand(const graph::Node& node);

/// -(-x) is x, and a + (-b) is a - b.
graph::Value merge_negation(const graph::Node& node);

/// Dividing by a power of two is multiplying by its reciprocal.
graph::Value multiply_by_reciprocal(const graph::Node& node);

/// A choice whose condition is the same everywhere, or whose two results are one value.
graph::Value resolve_select(const graph::Node& node);

}  // namespace penlight::passes
