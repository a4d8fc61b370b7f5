// Work on tensors that have no elements, which no kernel is ever given.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace penlight::passes {

/// The number that fills the node's results if they are empty, or are made from nothing.
std::optional<double> uniform_result(const graph::Node& node);

}  // namespace penlight::passes
