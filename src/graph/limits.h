// Bounds on what tracing builds in memory. A few digits in a file can ask for any amount of it,
// before a plan exists for the memory budget to refuse.
#pragma once

#include <cstdint>

#include "core/error.h"

namespace penlight::graph {

/// Of a table of numbers, such as a range or the positions that a resize reads.
inline void check_table_size(int64_t entries) {
  constexpr int64_t kMostEntries = int64_t{1} << 27;
  require(entries <= kMostEntries, ErrorCode::unsupported, "a table of ", entries,
          " entries is past the limit of ", kMostEntries);
}

/// Of an axis whose positions are gone through one by one: to split it, recur along it or resize
/// it.
inline void check_unrolled_size(int64_t positions) {
  constexpr int64_t kMostPositions = int64_t{1} << 22;
  require(positions <= kMostPositions, ErrorCode::unsupported, "an axis of ", positions,
          " parts is past the limit of ", kMostPositions);
}

}  // namespace penlight::graph
