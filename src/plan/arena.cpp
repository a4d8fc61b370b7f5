#include "plan/arena.h"

#include <algorithm>

#include "plan/free_list.h"

namespace penlight::plan {
namespace {

/// Buffers up to this size have a region of their own: statistics that live long would otherwise
/// break up the holes that activations leave.
constexpr size_t kSmallBytes = 8192;

class Placer {
 public:
  explicit Placer(const Schedule& schedule)
      : buffers_(schedule.buffers),
        last_use_(buffers_.size()),
        live_(buffers_.size()),
        offsets_(buffers_.size()) {
    for (const Task& task : schedule.tasks) {
      for (const Access& read : task.reads) last_use_[read.buffer] = &task;
      for (const Store& store : task.stores) last_use_[store.target.buffer] = &task;
    }
  }

  /// Returns the offset of the scratch memory.
  size_t place(const Task& task, size_t scratch_bytes) {
    for (const Store& store : task.stores) {
      const BufferId buffer = store.target.buffer;
      if (!buffers_[buffer].in_arena() || live_[buffer]) continue;
      const std::optional<BufferId> donor = find_donor(task, store);
      if (donor) live_[*donor] = false;
      offsets_[buffer] = donor ? offsets_[*donor] : region(buffer).take(buffers_[buffer].bytes);
      live_[buffer] = true;
    }
    size_t scratch = 0;
    if (scratch_bytes > 0) large_.give_back(scratch = large_.take(scratch_bytes), scratch_bytes);
    for (const Access& read : task.reads) release(read.buffer, task);
    for (const Store& store : task.stores) release(store.target.buffer, task);
    return scratch;
  }

  /// The small region follows the large one.
  void finish(ArenaLayout& layout) {
    for (BufferId buffer = 0; buffer < buffers_.size(); ++buffer) {
      if (&region(buffer) == &small_) offsets_[buffer] += large_.size();
    }
    layout.offsets = std::move(offsets_);
    layout.bytes = large_.size() + small_.size();
  }

 private:
  FreeList& region(BufferId buffer) {
    return buffers_[buffer].bytes <= kSmallBytes ? small_ : large_;
  }

  bool dies_in(BufferId buffer, const Task& task) const {
    return live_[buffer] && last_use_[buffer] == &task && !buffers_[buffer].is_output;
  }

  void release(BufferId buffer, const Task& task) {
    if (!dies_in(buffer, task)) return;
    region(buffer).give_back(offsets_[buffer], buffers_[buffer].bytes);
    live_[buffer] = false;
  }

  bool is_whole(const Access& access) const {
    return access.is_dense() && static_cast<size_t>(access.size()) * element_size(access.dtype) ==
                                    buffers_[access.buffer].bytes;
  }

  std::optional<BufferId> find_donor(const Task& task, const Store& store) const {
    if (!task.is_loop() || store.reduction != Reduction::none || !is_whole(store.target)) {
      return std::nullopt;
    }
    for (const Access& read : task.reads) {
      if (dies_in(read.buffer, task) && is_whole(read) &&
          element_size(read.dtype) == element_size(store.target.dtype) &&
          std::ranges::count(task.reads, read.buffer, &Access::buffer) == 1) {
        return read.buffer;
      }
    }
    return std::nullopt;
  }

  const std::vector<BufferUse>& buffers_;
  std::vector<const Task*> last_use_;
  std::vector<bool> live_;
  std::vector<size_t> offsets_;
  FreeList small_;
  FreeList large_;
};

}  // namespace

ArenaLayout lay_out_arena(const Schedule& schedule, std::span<const StepCost> costs) {
  ArenaLayout layout;
  Placer placer(schedule);
  for (const Task& task : schedule.tasks) {
    layout.scratch_offsets.push_back(placer.place(task, costs[task.step].scratch_bytes));
  }
  placer.finish(layout);
  return layout;
}

}  // namespace penlight::plan
