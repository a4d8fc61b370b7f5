// Goes through the traces of `lift` side by side, and builds the formula anew for the real
// operands.
#pragma once

#include <map>

#include "aten/bounded/bounded.h"

namespace penlight::aten {

class Lockstep {
 public:
  /// A length of which those of the operands are multiples, and the most that it can be.
  struct Count {
    graph::Value value;
    int64_t most = 0;
  };
  /// One value of each trace: the first at the true bounds, then one for each count.
  using Row = graph::Values;

  Lockstep(std::vector<Count> counts, std::string place);

  /// Says what a row of stand-ins stands for.
  void define(const Row& row, graph::Value operand);
  Bounded translate(const Row& row);

  graph::Values guards;

 private:
  /// A size or a position in each trace.
  using Numbers = std::vector<int64_t>;

  static Numbers key_of(const Row& row);
  static Numbers sizes_of(const Row& row, int64_t axis);
  graph::Value length_of(const Numbers& sizes);
  graph::Values lengths_of(const Row& row);
  graph::Value linear(const Numbers& numbers) const;
  void require_at_run_time(graph::Value condition, const char* otherwise);

  graph::Value rebuild(Row row);
  graph::Value number(const Row& row);
  graph::Value reshaped(const Row& row, const Bounded& x);
  graph::Value sliced(const Row& row, const Bounded& x);
  graph::Value joined(const Row& row, const std::vector<Bounded>& parts);
  graph::Value checked(const Row& row, const Bounded& x);

  std::vector<Count> counts_;
  std::string place_;
  std::map<Numbers, graph::Value> images_;
  /// The lengths that are known, each with the sizes of its axes.
  std::vector<std::pair<Numbers, graph::Value>> lengths_;
};

}  // namespace penlight::aten
