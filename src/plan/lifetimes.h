// Who writes and reads each buffer of a schedule.
#pragma once

#include <vector>

#include "plan/task.h"

namespace penlight::plan {

/// Tasks are named by their position in the schedule, in rising order.
struct Lifetime {
  std::vector<size_t> writers;
  std::vector<size_t> readers;
  /// Whether it is in the arena, and could be computed again for each of its readers.
  bool repeatable = false;

  /// The first reader at or after `task`; SIZE_MAX if there is none.
  size_t next_use(size_t task) const;
  bool is_used_from(size_t task) const { return !readers.empty() && readers.back() >= task; }
};

std::vector<Lifetime> find_lifetimes(const Schedule& schedule);

}  // namespace penlight::plan
