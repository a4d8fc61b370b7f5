#include "passes/simplify.h"

#include <array>

#include "graph/decomposition.h"
#include "passes/algebra.h"
#include "passes/low_bit.h"
#include "passes/lowering.h"
#include "passes/rewrite.h"

namespace penlight::passes {

using namespace graph;

Computation simplify(Computation computation, bool optimize, Graph& target) {
  static constexpr std::array<Rule, 3> kLowering = {decomposition, drop_stop_gradient,
                                                    expand_embed};
  static constexpr std::array<Rule, 6> kAlgebra = {drop_neutral_operand,   merge_negation,
                                                   multiply_by_reciprocal, resolve_select,
                                                   decode_after_gather,    multiply_whole_groups};
  if (!optimize) return rewrite(std::move(computation), kLowering, target);
  Graph lowered;
  return rewrite(rewrite(std::move(computation), kLowering, lowered), kAlgebra, target);
}

}  // namespace penlight::passes
