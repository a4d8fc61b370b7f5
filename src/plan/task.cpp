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

std::optional<size_t> Schedule::slot_read(const Access& read) const {
  const graph::Node* source = buffers[read.buffer].source;
  if (source == nullptr || source->primitive != graph::Primitive::input) return std::nullopt;
  return source->get<graph::Slot>().index;
}

void Schedule::remove_tasks(const std::vector<bool>& is_removed) {
  const auto commit = is_removed.begin() + static_cast<ptrdiff_t>(first_commit);
  first_commit -= static_cast<size_t>(std::count(is_removed.begin(), commit, true));
  const Task* const first = tasks.data();
  std::erase_if(tasks, [&](const Task& task) { return is_removed[&task - first]; });
}

}  // namespace penlight::plan
