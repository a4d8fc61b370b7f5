// A short innermost axis that cannot merge with the next, such as the channels of one group in a
// group norm, would leave most lanes of a vector idle. These move the work on it to small values.
// Both take views whose axes are in memory order, and leave other cases as they are.
#pragma once

#include "passes/view.h"

namespace penlight::passes {

/// An operand of a map that has one element for each group, copied to have one for each member. A
/// small one that lies in another order is copied too.
View spread_within_groups(const View& operand);

/// The operand of a reduction to the shape `result`, reduced along all its axes but the innermost.
View reduced_but_within_groups(const graph::Node& reduction, const View& operand,
                               const Shape& result);

}  // namespace penlight::passes
