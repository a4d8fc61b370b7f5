#include "plan/loop_kernels.h"

#include <bit>

namespace penlight::plan {
namespace {

/// Constants count by their bits, which tells 0 from -0. The structured bindings stop compiling
/// when a struct gets a field that the key lacks.
std::vector<int64_t> loop_key(const kernels::ElementwiseProblem& problem) {
  std::vector<int64_t> key;
  const auto add = [&](auto... words) { key.insert(key.end(), {static_cast<int64_t>(words)...}); };
  const auto add_list = [&](const std::vector<int64_t>& list) {
    key.insert(key.end(), list.begin(), list.end());
  };
  const auto& [shape, inputs, instructions, outputs] = problem;
  add(shape.size(), inputs.size(), instructions.size());
  add_list(shape);
  for (const auto& [dtype, strides] : inputs) {
    add(dtype);
    add_list(strides);
  }
  for (const auto& [kind, dtype, function, operands, real, integer, reduction] : instructions) {
    add(kind, dtype, function, operands[0], operands[1], operands[2], std::bit_cast<int64_t>(real),
        integer, reduction);
  }
  for (const auto& [instruction, strides, reduction] : outputs) {
    add(instruction, reduction);
    add_list(strides);
  }
  return key;
}

}  // namespace

std::shared_ptr<const kernels::Kernel> LoopKernels::get(const kernels::ElementwiseProblem& problem,
                                                        int threads) {
  std::vector<int64_t> key = loop_key(problem);
  key.push_back(threads);
  std::shared_ptr<const kernels::Kernel>& kernel = known_[std::move(key)];
  if (!kernel) kernel = kernels::make_elementwise(problem, threads);
  return kernel;
}

}  // namespace penlight::plan
