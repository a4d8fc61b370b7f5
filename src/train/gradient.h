// A weight's gradient within a recording. That of a table may list only the rows that were read.
#pragma once

#include "aten/selection.h"
#include "graph/graph.h"

namespace penlight::train {

/// The parameter and the value are laid out as the weight is stored.
struct Gradient {
  size_t weight = 0;
  graph::Value parameter;
  graph::Value value;
  /// Absent if the value is whole. Otherwise an int64 column that says, for each row of the value,
  /// which of the parameter's it adds to; -1 for none.
  graph::Value rows = {};

  bool is_by_rows() const { return aten::kHasTables && rows; }
};

/// The terms that x adds up, in order; x itself if it is no addition.
graph::Values summands_of(graph::Value x);
/// Whether a matrix adds whole rows to zeros, as the gradient of a lookup does.
bool scatters_rows(graph::Value term);

/// A table's whole gradient, as the rows that its lookups add up. Unchanged if it is no such sum.
Gradient by_rows(const Gradient& whole);
/// A gradient by rows, with none named twice.
Gradient coalesced(const Gradient& gradient);
Gradient made_whole(const Gradient& gradient);

}  // namespace penlight::train
