#include "plan/task.h"

#include <algorithm>

namespace penlight::plan {

int64_t Store::reduced_row() const {
  const bool by_rows = target.strides == Strides{0} || target.strides == Strides{0, 1};
  return reduction != Reduction::none && by_rows ? target.cuts[0] : 0;
}

bool Task::writes(BufferId buffer) const {
  return std::ranges::any_of(stores, [&](const Store& to) { return to.target.buffer == buffer; });
}

bool Task::reads_from(BufferId buffer) const {
  return std::ranges::any_of(reads, [&](const Access& read) { return read.buffer == buffer; });
}

}  // namespace penlight::plan
