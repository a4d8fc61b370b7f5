#include "plan/assignments.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "passes/view.h"
#include "plan/inlining.h"

namespace penlight::plan {

using namespace graph;

namespace {

/// A loop may overwrite what it reads, as long as it does so element by element.
bool clobbers_own_read(const Schedule& schedule, const Task& task, const Access& target) {
  return std::ranges::any_of(task.reads, [&](const Access& read) {
    return schedule.slot_read(read) == schedule.buffers[target.buffer].slot &&
           !(read.same_walk(target) && read.dtype == target.dtype);
  });
}

}  // namespace

AssignmentCopies place_assignments(const Computation& computation,
                                   std::vector<BufferUse>& buffers) {
  AssignmentCopies copies;
  for (const auto& [slot, value, deferred] : computation.assignments) {
    const size_t id = base_of(value).id();
    if (!deferred && buffers[id].in_arena() && passes::View::of(value).is_whole()) {
      buffers[id].slot = slot;
      continue;
    }
    const Access target(buffers.size(), value.dtype(), value.size());
    buffers.push_back({.bytes = byte_count(value.dtype(), value.shape()), .slot = slot});
    copies.insert({base_of(value).node().id, {{value, target}, deferred}});
  }
  return copies;
}

void protect_old_values(Schedule& schedule) {
  std::unordered_map<size_t, size_t> last_reader;
  const size_t task_count = schedule.tasks.size();
  for (size_t index = schedule.first_commit; index < task_count; ++index) {
    for (const Access& read : schedule.tasks[index].reads) {
      if (const std::optional<size_t> slot = schedule.slot_read(read)) last_reader[*slot] = index;
    }
  }

  std::vector<Task> copies;
  for (size_t index = schedule.first_commit; index < task_count; ++index) {
    Task& task = schedule.tasks[index];
    for (Store& store : task.stores) {
      const BufferUse use = schedule.buffers[store.target.buffer];
      if (!use.slot) continue;
      if (last_reader[*use.slot] <= index && !clobbers_own_read(schedule, task, store.target))
        continue;
      const Access slot = store.target;
      store.target.buffer = schedule.buffers.size();
      schedule.buffers.push_back({.bytes = use.bytes});
      copies.push_back({.cuts = slot.cuts, .reads = {store.target}, .stores = {{{}, slot}}});
    }
  }
  schedule.tasks.insert(schedule.tasks.end(), copies.begin(), copies.end());
}

}  // namespace penlight::plan
