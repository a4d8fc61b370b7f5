// Trades time for memory: drops a value between two uses, and runs its tasks again for the second.
//
// Only buffers are renamed, so the kernels that were made for the tasks serve their repeats too.
// Random numbers depend on a key and a position alone, so a repeat gives the same bits.
#pragma once

#include <optional>
#include <span>

#include "core/cancellation.h"
#include "plan/lifetimes.h"
#include "plan/sequence.h"

namespace penlight::plan {

/// What all the rehearsals of one schedule share. The schedule and the costs must outlive it.
struct Recomputer {
  Recomputer(const Schedule& planned, std::span<const StepCost> task_costs, Cancellation stop);

  /// Drops what one cheap task can restore from a value that is kept anyway, such as the output of
  /// a batch norm. That costs little time, since the copy would have left the caches.
  ///
  /// Also drops whatever else it must, cheapest first, to keep at most `limit` bytes alive at a
  /// time. Values of up to `small_bytes` are neither dropped nor counted. Absent if it cannot, or
  /// only at many times the work.
  std::optional<Sequence> within(size_t limit, size_t small_bytes) const;

  const Schedule& schedule;
  std::span<const StepCost> costs;
  Cancellation cancellation;
  std::vector<Lifetime> lifetimes;
  /// For each task: the bytes that earlier ones write, and its own time, in bytes moved.
  std::vector<size_t> written_before = {0};
  std::vector<double> times;
};

}  // namespace penlight::plan
