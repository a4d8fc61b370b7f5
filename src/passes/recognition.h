// Decides, before autodiff, which formulas of a trace become primitives that store less.
#pragma once

#include <initializer_list>

#include "core/precision.h"
#include "graph/graph.h"

namespace penlight::passes {

/// Recognises attention, and linear layers with their cross-entropy, and pools early. Without
/// `optimize`, leaves only formulas. The lists hold all the results of a trace, of which some may
/// be absent, and are changed within their graph.
void recognize_primitives(std::initializer_list<graph::Values*> lists, bool optimize,
                          Precision precision);

}  // namespace penlight::passes
