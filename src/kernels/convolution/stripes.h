// A convolution that runs a *stripe* of its pixels at a time, together with the passes of the batch
// norms around it, so that they find the stripe in the core's own cache.
//
// Before it, a norm and its clamp may make the stripe's input, which then never goes to memory.
// After it, the statistics of the next norm, or the sums for a norm's gradient, may be taken.
#pragma once

#include <optional>

#include "kernels/convolution/convolution.h"
#include "kernels/norm/row_pass.h"

namespace penlight::kernels {

/// A stripe is whole images or, if the window is one pixel, any pixels. Absent where they would not
/// pay, or not keep the threads busy.
std::optional<Shares> choose_stripes(const ConvolutionProblem& problem, Pass pass, int threads);

struct StripedConvolution {
  /// A pass, which may be null, and where its operands are among the kernel's.
  struct Companion {
    RowPassPointer pass;
    std::vector<size_t> operands;
  };

  ConvolutionProblem problem;
  Pass pass = Pass::forward;
  Shares stripes;
  /// The convolution's own. With a pass before it, the first is not read.
  std::vector<size_t> operands;
  Companion before;
  Companion after;
};

KernelPointer make_striped(StripedConvolution convolution, int threads);

}  // namespace penlight::kernels
