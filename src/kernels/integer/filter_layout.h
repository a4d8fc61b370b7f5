// Where the weights of an int8 filter lie once it is packed.
#pragma once

#include <algorithm>

#include "core/shape.h"
#include "kernels/integer/micro_kernels.h"

namespace penlight::kernels {

/// A depthwise filter has the two arrays of `DepthwiseRun`. Any other has, for each group, the
/// panels of `IntegerProduct`.
struct FilterLayout {
  FilterLayout(const Shape& filter, int64_t group_count, const IntegerSet& chosen)
      : set(chosen),
        groups(group_count),
        columns(filter[3] / groups),
        depth(filter[0] * filter[1] * filter[2]),
        padded_depth(round_up(depth, set.depth_step)),
        is_depthwise(filter[2] == 1 && columns == 1 && groups >= set.lanes) {}

  /// Of the panel that starts at this column of a group.
  int panel_columns(int64_t column) const {
    return static_cast<int>(std::min<int64_t>(columns - column, set.columns));
  }
  int64_t panel_offset(int64_t group, int64_t column) const {
    return (group * round_up(columns, set.lanes) + column) * (padded_depth + 4);
  }
  int64_t bytes() const {
    return is_depthwise ? groups * (4 + 2 * depth) : panel_offset(groups, 0);
  }

  const IntegerSet& set;
  int64_t groups;
  /// Output channels in a group.
  int64_t columns;
  int64_t depth;
  int64_t padded_depth;
  bool is_depthwise;
};

}  // namespace penlight::kernels
