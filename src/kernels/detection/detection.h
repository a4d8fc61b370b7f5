// The kernels of `graph/detection.h`. All operands are dense.
#pragma once

#include "core/shape.h"
#include "kernels/kernel.h"

namespace penlight::kernels {

/// Operands: boxes, candidates; then whether each is kept.
KernelPointer make_suppression(int64_t boxes, double threshold);

struct RegionProblem {
  Shape image;  // [batch, height, width, channels]
  Shape bins;   // [regions, down, across, channels]
  int64_t samples = 0;
  bool is_gradient = false;
};

/// Operands: the image or the bins' gradient, the regions; then the bins or the image's gradient.
/// A region whose image does not exist reads zeros.
KernelPointer make_region_alignment(const RegionProblem& problem, int threads);

}  // namespace penlight::kernels
