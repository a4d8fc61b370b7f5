// Reverse-mode differentiation, from graph to graph.
#pragma once

#include "graph/graph.h"

namespace penlight::autodiff {

/// The gradient of the sum of `loss`, a float32 value, with respect to each of `variables`. It is
/// absent for one that the loss does not reach. Only nodes between a variable and the loss get
/// backward work.
graph::Values gradients(graph::Value loss, const graph::Values& variables);

/// The same, when `seeds` flow to the `results`. A seed may be absent.
graph::Values backpropagate(const graph::Values& results, const graph::Values& seeds,
                            const graph::Values& variables);

}  // namespace penlight::autodiff
