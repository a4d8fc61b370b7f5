// What one run of a plan is to do.
#pragma once

#include "graph/graph.h"

namespace penlight::graph {

/// Writes a value to the dense memory of a slot. Every read of that slot in the same run sees the
/// old contents. A computation assigns to a slot at most once.
struct Assignment {
  size_t slot = 0;
  Value value;
  /// Whether the write waits until the run can no longer fail or be cancelled. If not, it saves a
  /// copy, and a failed run leaves the slot undefined; the run must then not read the slot.
  bool deferred = true;
};

struct Computation {
  Values outputs;
  std::vector<Assignment> assignments;
  /// Checks that must pass although no other value uses them.
  Values guards;

  /// The outputs, then the guards, then the assigned values.
  Values roots() const;
  void set_roots(const Values& roots);
};

}  // namespace penlight::graph
