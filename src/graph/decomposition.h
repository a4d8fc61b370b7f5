// The formulas of the primitives that are kept whole only until autodiff has seen them.
#pragma once

#include "graph/graph.h"

namespace penlight::graph {

/// The node's result in simpler primitives; absent for a node that has a kernel or is a view.
Value decomposition(const Node& node);

}  // namespace penlight::graph
