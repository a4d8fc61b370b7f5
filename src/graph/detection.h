// Work on the boxes of a detector, in float32.
#pragma once

#include "graph/linear.h"

namespace penlight::graph {

/// Whether each of the boxes [n, 4], as (x1, y1, x2, y2), is kept: it is a candidate, and its
/// intersection over union with no earlier one that is kept passes the threshold.
Value suppress(Value boxes, Value candidates, double threshold);

/// [regions, bins down, bins across, channels]: in each bin of a region, the mean of the image at
/// a grid of points, by linear interpolation. A region is (image, top, left, height, width). The
/// grid has `samples` points along each side or, if that is 0, at least one for each pixel.
Value align_regions(Value image, Value regions, Extent bins, int64_t samples);
Value align_regions_gradient(Value dy, Value regions, const Shape& image, int64_t samples);

}  // namespace penlight::graph
