// Gives convolutions the passes of the batch norms beside them (kernels/convolution/stripes.h).
#pragma once

#include "plan/task.h"

namespace penlight::plan {

/// A norm's activation that only convolutions read is made by each of them, and never stored. A
/// norm's statistics, or the sums for its gradient, are taken by the convolution just before.
void join_norms(Schedule& schedule, int threads);

}  // namespace penlight::plan
