// The passes that turn a builder's steps into ones that can run.
#pragma once

#include "kernels/elementwise/program.h"

namespace penlight::kernels::elementwise {

/// Lets a step write straight to the output that its register would be copied to, gives each
/// remaining register its bytes, and joins each step's two loops where the strides allow.
void allocate_registers(const ElementwiseProblem& problem, const Tiling& tiling, Program& program);

}  // namespace penlight::kernels::elementwise
