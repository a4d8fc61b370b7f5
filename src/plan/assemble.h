// The planner's last stage: tasks get their kernels and their addresses.
#pragma once

#include "graph/computation.h"
#include "plan/plan.h"

namespace penlight::plan {

/// The computation has been through `choose_layouts`.
Plan assemble(const graph::Computation& computation, int threads, bool fuse);

}  // namespace penlight::plan
