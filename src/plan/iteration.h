// An iteration's step: a plan of its own, which runs once for each of the iteration's steps.
#pragma once

#include "plan/plan.h"
#include "plan/task.h"

namespace penlight::plan {

std::shared_ptr<const Routine> bind_iteration(const Task& task, int threads);

}  // namespace penlight::plan
