// Lays the images of narrow convolutions out as [height, width, channels, batch].
//
// Elementwise work keeps the order of its operands, and so does pooling, for which the channels of
// the whole batch are those of one image. A stack of such layers thus transposes only at its ends.
#pragma once

#include <vector>

#include "passes/view.h"

namespace penlight::passes {

/// The node's results, if it is a convolution or a pooling that should run so; otherwise none.
std::vector<View> lay_out_batch_last(const graph::Node& node, const std::vector<View>& operands);

}  // namespace penlight::passes
