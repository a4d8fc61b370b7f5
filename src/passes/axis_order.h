// The order of axes in which a set of views is best walked.
#pragma once

#include <vector>

#include "passes/view.h"

namespace penlight::passes {

/// The axes from the outermost to the innermost, as most of the elements of these views lie in
/// memory. The views have one rank.
Axes memory_order(const std::vector<View>& views);

}  // namespace penlight::passes
