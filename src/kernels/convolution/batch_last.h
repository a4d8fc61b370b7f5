// Convolutions with too few channels to fill vectors, whose vectors run across the batch instead.
//
// Their images lie as [height, width, channels, batch], where every product has the batch for its
// columns. The work between two such layers keeps that order (passes/batch_last.h).
#pragma once

#include "kernels/convolution/convolution.h"

namespace penlight::kernels {

/// Whether an estimate finds the layer faster so, with its images transposed before and after.
bool prefers_batch_last(const ConvolutionProblem& problem);

/// The batch fills a vector, the filter is float32, and there is no epilogue.
KernelPointer make_batch_last(const ConvolutionProblem& problem, Pass pass, int threads);

}  // namespace penlight::kernels
