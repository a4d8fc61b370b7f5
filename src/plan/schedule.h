// Puts the work of a computation in order.
#pragma once

#include "graph/computation.h"
#include "plan/task.h"

namespace penlight::plan {

/// The computation has been through `choose_layouts`. Work runs in the order that its nodes were
/// made, except that maps which only deferred assignments need come last.
Schedule make_schedule(const graph::Computation& computation, bool fuse);

}  // namespace penlight::plan
