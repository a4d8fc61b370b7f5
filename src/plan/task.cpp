#include "plan/task.h"

#include <algorithm>

namespace penlight::plan {

bool Task::writes(BufferId buffer) const {
  return std::ranges::any_of(stores, [&](const Store& to) { return to.target.buffer == buffer; });
}

bool Task::reads_from(BufferId buffer) const {
  return std::ranges::any_of(reads, [&](const Access& read) { return read.buffer == buffer; });
}

}  // namespace penlight::plan
