#include "plan/updates.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/buffer.h"
#include "kernels/ranges.h"
#include "plan/loop.h"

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

/// Its step has the reads of all the loops, and then their stores.
class UpdateRoutine final : public Routine {
 public:
  UpdateRoutine(const Task& task, int threads, LoopKernels& kernels)
      : workers_(static_cast<size_t>(threads)) {
    size_t read = 0;
    size_t store = task.reads.size();
    for (const Task& part : task.parts) {
      const Loop& loop = loops_.emplace_back(Loop{kernels.get(describe_loop(part), 1), read,
                                                  part.reads.size(), store, part.stores.size()});
      read += loop.reads;
      store += loop.stores;
      const int64_t bytes =
          round_up(static_cast<int64_t>(loop.kernel->scratch_bytes()), kAlignment);
      worker_bytes_ = std::max(worker_bytes_, static_cast<size_t>(bytes));
    }
  }

  size_t scratch_bytes() const override { return worker_bytes_ * workers_; }
  size_t own_bytes() const override { return loops_.size() * kStepBytes; }

  void run(const Step& step, const Memory& memory, ThreadPool& pool,
           Cancellation /*cancellation*/) const override {
    ThreadPool alone(1);
    pool.for_each(std::ssize(loops_), [&](int64_t index, int worker) {
      const auto& [kernel, first_read, reads, first_store, stores] =
          loops_[static_cast<size_t>(index)];
      std::array<void*, kMaxOperands> pointers;
      for (size_t i = 0; i < reads + stores; ++i) {
        pointers[i] =
            step.operands[i < reads ? first_read + i : first_store + i - reads].in(memory);
      }
      const size_t scratch = step.scratch_offset + worker_bytes_ * static_cast<size_t>(worker);
      kernel->run({pointers.data(), memory.arena + scratch, alone});
    });
  }

 private:
  struct Loop {
    std::shared_ptr<const kernels::Kernel> kernel;
    size_t first_read, reads, first_store, stores;
  };

  std::vector<Loop> loops_;
  size_t workers_;
  size_t worker_bytes_ = 0;
};

}  // namespace

Step bind_updates(const Task& task, int threads, LoopKernels& loops) {
  int64_t elements = 0;
  for (const Task& part : task.parts) elements += part.cuts.back();
  return {.routine = std::make_shared<UpdateRoutine>(task, threads, loops),
          .name = "elementwise",
          .detail = text("[", elements, "] in ", task.parts.size(), " loops")};
}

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
