// Rules that remove the primitives which only autodiff needs. They always run.
#pragma once

#include "graph/graph.h"

namespace penlight::passes {

graph::Value drop_stop_gradient(const graph::Node& node);

/// An embedding in zeros is a concatenation with them.
graph::Value expand_embed(const graph::Node& node);

}  // namespace penlight::passes
