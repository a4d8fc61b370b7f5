// Places every intermediate result, and every kernel's scratch memory, in one block.
#pragma once

#include <span>
#include <vector>

#include "plan/task.h"

namespace penlight::plan {

struct ArenaLayout {
  /// For each buffer that lies in the arena.
  std::vector<size_t> offsets;
  /// For each task.
  std::vector<size_t> scratch_offsets;
  size_t bytes = 0;
};

/// A buffer has its memory from its first write to its last read. A loop writes over an input that
/// dies in it, which saves memory and keeps the cache warm.
ArenaLayout lay_out_arena(const Schedule& schedule, std::span<const StepCost> costs);

}  // namespace penlight::plan
