// Sums the gradients that reach one value.
#pragma once

#include "graph/graph.h"

namespace penlight::autodiff {

/// The sum of terms of one shape. The gradients of slices that do not overlap are set side by side
/// and not added, so n slices cost one pass and not n.
graph::Value accumulate(const graph::Values& terms);

}  // namespace penlight::autodiff
