// Moves a bias and a clamp behind the max pooling that follows them. Neither changes which element
// is the largest, and both, with their gradients, then work on a fraction of the elements.
#pragma once

#include "graph/graph.h"

namespace penlight::passes {

/// The same results, within their graph.
graph::Values pool_first(const graph::Values& results);

}  // namespace penlight::passes
