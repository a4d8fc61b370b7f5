// Shares independent items, such as rows, between threads in even ranges.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/thread_pool.h"

namespace penlight::kernels {

/// Cheap operations on single elements that repay handing a task to another thread: about 2 µs.
inline constexpr int64_t kTaskWork = 24'000;
/// Enough that a slow core leaves its share to the others.
inline constexpr int64_t kTasksPerThread = 8;

class Ranges {
 public:
  Ranges() = default;
  /// `work` counts the cheap operations of all items together.
  Ranges(int64_t items, int64_t work, int threads)
      : items_(items),
        tasks_(std::clamp<int64_t>(std::min(work / kTaskWork, items), 1,
                                   threads == 1 ? 1 : threads * kTasksPerThread)) {}

  /// Calls `work(begin, end, worker)` for each range.
  template <class Work>
  void for_each(ThreadPool& pool, const Work& work) const noexcept {
    pool.for_each(tasks_, [&](int64_t task, int worker) {
      work(items_ * task / tasks_, items_ * (task + 1) / tasks_, worker);
    });
  }

 private:
  int64_t items_ = 1;
  int64_t tasks_ = 1;
};

}  // namespace penlight::kernels
