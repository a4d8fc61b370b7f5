// Trades time for memory: drops a value between two uses, and runs its tasks again for the second.
//
// Only buffers are renamed, so the kernels that were made for the tasks serve their repeats too.
// Random numbers depend on a key and a position alone, so a repeat gives the same bits.
#pragma once

#include <optional>
#include <span>

#include "plan/task.h"

namespace penlight::plan {

/// Drops what one cheap loop can restore from a value that is kept anyway, such as the output of a
/// batch norm. That costs no time, since the copy would have left the caches.
Schedule recompute_cheap_values(const Schedule& schedule, std::span<const StepCost> costs);

/// Also drops whatever else it must, cheapest first, to keep at most `limit` bytes alive at a time.
/// Absent if it cannot, or only at many times the work.
std::optional<Schedule> recompute_within(const Schedule& schedule, std::span<const StepCost> costs,
                                         size_t limit);

}  // namespace penlight::plan
