// The kernels of convolutions and their gradients.
#pragma once

#include "kernels/convolution/convolution.h"
#include "plan/task.h"

namespace penlight::plan {

/// Absent if the task is no convolution.
std::optional<kernels::Pass> convolution_pass(const Task& task);
kernels::ConvolutionProblem convolution_of(const Task& task);

/// Also for one that `join_norms` has given parts.
kernels::KernelPointer bind_convolution(const Task& task, int threads);
kernels::KernelPointer bind_moments(const Task& task, int threads);

}  // namespace penlight::plan
