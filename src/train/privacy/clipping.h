// Clips each example's gradient within one backward pass, by book-keeping (Bu, Wang, Zha and
// Karypis, 2023).
#pragma once

#include "train/privacy/examples.h"

namespace penlight::train {

struct Clipping {
  /// The most that an example's gradient may measure, over all the weights together.
  double max_norm = 0;
  /// For each example, 1 if it counts and 0 if it only pads the batch.
  graph::Value present;
};

/// For each of these pooled gradients, the sum of the examples' clipped parts.
graph::Values clipped_sums(const Examples& examples, const graph::Values& gradients,
                           const Clipping& clipping);

}  // namespace penlight::train
