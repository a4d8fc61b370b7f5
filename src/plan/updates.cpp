#include "plan/updates.h"

#include <algorithm>
#include <set>

#include "kernels/ranges.h"

namespace penlight::plan {
namespace {

/// Planning takes time in the square of a task's stores.
constexpr size_t kMostUpdates = 256;

/// The loops of one step, and the slots that they read.
struct Updates {
  Task task;
  std::set<size_t> slots_read;

  /// A slot is never read after it is written, so only the other order matters.
  bool can_take(const Task& loop, const Schedule& schedule) const {
    return task.parts.size() < kMostUpdates &&
           std::ranges::none_of(
               loop.stores,
               [&](const Store& store) {
                 return slots_read.contains(schedule.buffers[store.target.buffer].slot.value_or(0));
               });
  }

  void take(Task loop, const Schedule& schedule) {
    for (const Access& read : loop.reads) {
      task.reads.push_back(read);
      if (const std::optional<size_t> slot = schedule.slot_read(read)) slots_read.insert(*slot);
    }
    std::ranges::copy(loop.stores, std::back_inserter(task.stores));
    task.parts.push_back(std::move(loop));
  }

  void close(std::vector<Task>& tasks) {
    if (task.parts.size() == 1) tasks.push_back(std::move(task.parts[0]));
    if (task.parts.size() > 1) tasks.push_back(std::move(task));
    *this = {};
  }
};

}  // namespace

void join_updates(Schedule& schedule, int threads) {
  std::vector<Task>& tasks = schedule.tasks;
  const auto commit = tasks.begin() + static_cast<ptrdiff_t>(schedule.first_commit);
  int64_t elements = 0;
  for (auto task = commit; task != tasks.end(); ++task) elements += task->cuts.back();
  if (threads == 1 || elements < 2 * kernels::kTaskWork) return;

  // One thread takes a whole part, so a large loop stays a step of its own.
  const int64_t largest = elements / (kernels::kTasksPerThread * threads);
  const auto is_in_arena = [&](const Store& store) {
    return schedule.buffers[store.target.buffer].in_arena();
  };
  std::vector<Task> joined;
  Updates updates;
  for (auto task = commit; task != tasks.end(); ++task) {
    const bool is_part =
        task->cuts.back() <= largest && std::ranges::none_of(task->stores, is_in_arena);
    if (!is_part || !updates.can_take(*task, schedule)) updates.close(joined);
    if (is_part) {
      updates.take(std::move(*task), schedule);
    } else {
      joined.push_back(std::move(*task));
    }
  }
  updates.close(joined);
  tasks.erase(commit, tasks.end());
  std::ranges::move(joined, std::back_inserter(tasks));
}

}  // namespace penlight::plan
