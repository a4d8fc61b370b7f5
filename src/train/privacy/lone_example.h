// A model's numbers may follow the size of its batch, as the divisor of a mean does. An example's
// gradient must not, or one more example could change all the others'.
#pragma once

#include <optional>
#include <vector>

#include "aten/trace.h"
#include "train/privacy/examples.h"

namespace penlight::train {

/// The number that each call gives, as it is in a batch of one; 0 if it gives none, or the same in
/// both traces. It is NaN unless it is in proportion to a power of the count.
std::vector<double> lone_numbers(const aten::Trace& own, const aten::Trace& other, int64_t count,
                                 int64_t other_count);

/// The values, with each such number as it is in a batch of one. `others` are the same values from
/// a trace with `other_count` examples, which shows those numbers. Absent if the count has any
/// other effect on an example.
std::optional<graph::Values> as_for_lone_examples(const Examples& examples,
                                                  const graph::Values& values,
                                                  const graph::Values& others, int64_t other_count);

}  // namespace penlight::train
