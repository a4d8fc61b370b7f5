// Gives the integer primitives their kernels.
#pragma once

#include "graph/graph.h"
#include "plan/plan.h"

namespace penlight::plan {

void bind_integer(const graph::Node& node, int threads, Step& step);

}  // namespace penlight::plan
