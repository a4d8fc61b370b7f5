// Finds the loops that `torch.scan` and `torch.map` make in a plan.
//
// A loop selects a slice of each sequence by a counter, copies its new carries over the old, puts
// its outputs into their stacks, counts, and jumps back unless it is done.
#pragma once

#include <map>

#include "formats/pte/plan.h"

namespace penlight::formats::pte {

/// All but `end` are indices of values.
struct Loop {
  /// The position that follows it.
  size_t end = 0;
  std::vector<size_t> carries;
  std::vector<size_t> sequences;
  std::vector<size_t> slices;
  /// A step's outputs, by the position of the instruction at which each is whole.
  std::map<size_t, size_t> outputs;
  std::vector<size_t> stacks;
};

/// By the position at which each begins. Copies to carries become moves, and the instructions that
/// only select, stack or count are blanked. Throws `unsupported` for a loop of any other form.
std::map<size_t, Loop> take_loops(Plan& plan, Allowance& allowance);

}  // namespace penlight::formats::pte
