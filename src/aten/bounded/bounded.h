// Tensors whose shape depends on data, within a static plan.
//
// Such a tensor has room for the most elements that it can hold. Along each *bounded* axis, a
// number that the run computes, its *length*, says how many positions count. The rest is *padding*,
// which may hold anything, and must reach neither a result nor a gradient.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace penlight::aten {

struct Bounded {
  graph::Value value;
  /// For each axis an int64 with no axes, or nothing if all of the axis counts. May be empty.
  graph::Values lengths;
  /// Of a number that stands for a size, the most that it can be; otherwise 0.
  int64_t most = 0;
};

/// x, with `fill` in its padding along one axis, or along all if that is negative.
graph::Value with_padding(const Bounded& x, graph::Value fill, int64_t axis = -1);

struct Lifted {
  std::vector<Bounded> results;
  graph::Values guards;
};

/// What a formula that knows only static shapes gives for bounded operands. It gets a stand-in for
/// each, and for a size a known number. `place` begins the messages of checks.
///
/// The formula is traced again for each length, with that one's room doubled. What differs between
/// the traces depends on the length: the size of an axis, or a number such as a mean's divisor.
/// Throws `unsupported` if the formula uses a length in a way that cannot be followed.
Lifted lift(const std::vector<Bounded>& operands, const std::string& place,
            const std::function<graph::Values(const graph::Values&)>& formula);

}  // namespace penlight::aten
