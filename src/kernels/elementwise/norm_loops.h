// The four loops that a batch norm and its clamp make over a channels-last activation, written out.
//
// The interpreter stores and loads a tile for each step, and these loops have up to six. They are
// recognised by their instructions, so the planner fuses, overwrites and repeats them as any other.
#pragma once

#include <array>
#include <optional>

#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/tiling.h"
#include "kernels/norm/norm_rows.h"
#include "kernels/norm/row_pass.h"

namespace penlight::kernels::elementwise {

inline constexpr size_t kMostNormInputs = 16;

struct NormLoop {
  static constexpr int kAbsent = -1;

  NormFormula formula = NormFormula::moments;
  Gate gate = Gate::open;
  /// These two name inputs.
  int x = kAbsent;
  int dy = kAbsent;
  /// These name instructions, whose values vary only with the channel.
  std::array<int, kNormFactors> factors;
  /// Whether the problem's first output is the formula's second sum.
  bool swaps_sums = false;
};

std::optional<NormLoop> recognize_norm_loop(const ElementwiseProblem& problem,
                                            const Tiling& tiling);
inline std::optional<NormLoop> recognize_norm_loop(const ElementwiseProblem& problem) {
  return recognize_norm_loop(problem, choose_tiling(problem, 1));
}

/// Of a problem that is recognised. It takes the problem's operands.
RowPassPointer make_norm_pass(const ElementwiseProblem& problem, const Shares& shares);

}  // namespace penlight::kernels::elementwise
