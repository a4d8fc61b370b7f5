// The driver of all rewrite rules.
#pragma once

#include <span>

#include "graph/computation.h"

namespace penlight::passes {

/// A value of the same type to stand for the node's first result; absent if the rule does not
/// apply.
using Rule = graph::Value (*)(const graph::Node& node);

/// Builds the computation anew in `target`, in its own order, which is the order that it will run
/// in. Each node is replaced for as long as some rule applies to it. `images` may give, by id,
/// values of `target` that stand for some of the old ones.
graph::Computation rewrite(graph::Computation computation, std::span<const Rule> rules,
                           graph::Graph& target, graph::Values images = {});

}  // namespace penlight::passes
