// A graph that runs again and again, as one node: `scan` and `while_loop`, never unrolled.
//
// Each step takes the *carries* that the step before gave, one slice of each *sequence*, and the
// *invariants*. It gives new carries, and outputs that are stacked along a new first axis.
#pragma once

#include "core/selection.h"
#include "graph/graph.h"

namespace penlight::graph {

inline constexpr bool kHasIteration = is_selected("scan") || is_selected("while_loop") ||
                                      is_selected("ctc_loss") || is_selected("kernel.iteration");

struct IterationBody {
  /// The steps of an iteration that goes on for as long as its first carry, a boolean, is true.
  static constexpr int64_t kOpenEnded = -1;

  explicit IterationBody(Cancellation stop) : graph(stop) {}

  Graph graph;
  /// By slot: one for each of the node's operands, and then the step's position in the sequences.
  Values inputs;
  /// One for each of the node's results. The last outputs are the old carries, which only the
  /// gradient reads; a node may lack them.
  Values results;
  Values guards;
  size_t carries = 0;
  size_t sequences = 0;
  int64_t steps = 0;
  /// Whether it goes through the sequences from their end.
  bool backwards = false;
  /// No two bodies have the same.
  uint64_t serial = 0;
};

/// The operands, in this order, are those of the node. None may be empty.
class Iteration {
 public:
  Iteration(const Values& carries, const Values& sequences, const Values& invariants, int64_t steps,
            bool backwards = false);

  // What a step works on, in the body's own graph.
  Graph& graph() const { return body_->graph; }
  Value position() const { return body_->inputs.back(); }
  Values carries, slices, invariants;

  /// Gives the last carries, and then the stacked outputs.
  Values finish(const Values& next_carries, const Values& outputs = {}, const Values& guards = {});

 private:
  Values operands_;
  std::shared_ptr<IterationBody> body_;
};

}  // namespace penlight::graph
