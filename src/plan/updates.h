// Joins the loops that update many weights into one step. Threads then share out whole weights, and
// none waits while another updates a small one.
#pragma once

#include "core/selection.h"
#include "plan/loop_kernels.h"
#include "plan/plan.h"
#include "plan/task.h"

namespace penlight::plan {

/// It saves a hundredth of a step, which is not worth its size to a selective build.
inline constexpr bool kJoinsUpdates = !kSelectiveBuild;

/// Makes runs of the commit's loops, which do not depend on each other, the parts of one task.
void join_updates(Schedule& schedule, int threads);

/// The step of such a task.
Step bind_updates(const Task& task, int threads, LoopKernels& loops);

}  // namespace penlight::plan
