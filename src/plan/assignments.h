// Gets assigned values into their slots, with as few copies as is safe.
#pragma once

#include <map>
#include <vector>

#include "graph/computation.h"
#include "plan/task.h"

namespace penlight::plan {

struct AssignmentCopy {
  Store store;
  bool deferred = true;
};

/// By the id of the node that gives the value.
using AssignmentCopies = std::multimap<size_t, AssignmentCopy>;

/// Gives a value its slot as its only memory where it can. Returns the stores that the other
/// assignments need, and adds a buffer for each.
AssignmentCopies place_assignments(const graph::Computation& computation,
                                   std::vector<BufferUse>& buffers);

/// Where a task would write a slot whose old contents are still to be read, sends the value to the
/// arena, and copies it from there at the very end.
void protect_old_values(Schedule& schedule);

}  // namespace penlight::plan
