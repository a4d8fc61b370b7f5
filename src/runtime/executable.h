// An *executable* is a plan, the compiled list of kernels, with all that a call needs to run it.
// Its *slots* are the pointers to the memory outside the plan: inputs, weights and other state.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "aten/trace.h"
#include "plan/plan.h"

namespace penlight::runtime {

struct Executable {
  plan::Plan plan;
  /// Each run sets the first of them to its inputs.
  std::vector<void*> slots;
  /// Keeps the other slots' memory alive.
  std::vector<core::Tensor> bound;
  /// Those of them that belong to this computation alone: the gradients of its inputs, and then
  /// the rows and the values of each sparse table's.
  std::vector<core::Tensor> results;
  std::vector<std::string> output_names;
  /// The axes of outputs whose sizes depend on data, and those sizes after a run, as int64.
  std::vector<aten::BoundedAxis> bounded_axes;
  core::Tensor lengths;
  bool is_random = false;
  /// Whether it writes to any of its slots.
  bool assigns = false;
  /// The weights that get a gradient from it, or an update.
  std::vector<size_t> reached;
};

/// Where a run copies its outputs to: one tensor of the right type for each, or none at all.
/// An output with bounded axes is dense at its true shape, and leaves the rest of its tensor alone.
using Outputs = std::span<const core::NamedTensor>;

}  // namespace penlight::runtime
