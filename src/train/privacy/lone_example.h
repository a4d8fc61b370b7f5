// A model's numbers may follow the size of its batch, as the divisor of a mean does. An example's
// gradient must not, or one more example could change all the others'.
#pragma once

#include <optional>

#include "train/privacy/examples.h"

namespace penlight::train {

/// The values, with each such number as it is in a batch of one. `others` are the same values from
/// a trace with `other_count` examples, which shows those numbers. Absent if the traces differ in
/// more than numbers that are in proportion to a power of the count.
std::optional<graph::Values> as_for_lone_examples(const Examples& examples,
                                                  const graph::Values& values,
                                                  const graph::Values& others, int64_t other_count);

}  // namespace penlight::train
