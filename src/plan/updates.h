// Joins the loops that update many weights into one step. Threads then share out whole weights, and
// none waits while another updates a small one.
#pragma once

#include "plan/task.h"

namespace penlight::plan {

/// Makes runs of the commit's loops, which do not depend on each other, the parts of one task.
void join_updates(Schedule& schedule, int threads);

}  // namespace penlight::plan
