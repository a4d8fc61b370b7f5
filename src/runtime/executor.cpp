#include "runtime/executor.h"

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "aten/selection.h"
#include "core/platform.h"
#include "plan/compile.h"

namespace penlight::runtime {
namespace {

/// Compiling a plan of fewer steps leaves less than a few megabytes free in the heap.
constexpr size_t kStepsWorthReleasing = 256;

constexpr bool kHasPadding = aten::kHasBounds || is_selected("kernel.privacy");

bool debugging(const char* word) {
  const char* words = std::getenv("PENLIGHT_DEBUG");
  return words != nullptr && std::strstr(words, word) != nullptr;
}

/// The axes come in rising order, so those before one have their true sizes by its turn.
void drop_padding(const Executable& executable, Outputs outputs) {
  const std::span<const int64_t> lengths = executable.lengths.elements<int64_t>();
  for (size_t i = 0; i < executable.bounded_axes.size(); ++i) {
    const auto [output, axis] = executable.bounded_axes[i];
    const core::Tensor& tensor = outputs[output].tensor;
    const std::span<const int64_t> shape = tensor.shape();
    const size_t slice = byte_count(tensor.dtype(), shape.subspan(static_cast<size_t>(axis) + 1));
    const auto room = static_cast<size_t>(shape[static_cast<size_t>(axis)]);
    const auto length = static_cast<size_t>(lengths[i]);
    require(length <= room, ErrorCode::internal, "an output has outgrown its bound");
    const auto runs = static_cast<size_t>(element_count(shape.first(static_cast<size_t>(axis))));
    std::byte* const data = tensor.buffer().data();
    for (size_t run = 1; run < runs && slice > 0; ++run) {
      std::memmove(data + run * length * slice, data + run * room * slice, length * slice);
    }
  }
}

int64_t now_ns() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

}  // namespace

Executor::Executor(int threads, Precision precision)
    : pool_(std::make_unique<ThreadPool>(threads)),
      precision_(precision),
      optimize_(!debugging("unoptimized")),
      verify_(debugging("verify")),
      poison_(debugging("poison")) {}

Executable Executor::compile(Recording& recording, size_t memory_limit, bool keeps_outliers,
                             bool is_lean) {
  cancellation.check();
  const plan::CompileOptions options{.optimize = optimize_,
                                     .constants = &constants_,
                                     .memory_limit = memory_limit,
                                     .keeps_outliers = keeps_outliers,
                                     .is_lean = is_lean,
                                     .cancellation = cancellation,
                                     .verify = verify_,
                                     .precision = precision_of(recording),
                                     .source = &recording.graph()};
  Executable executable{.plan = plan::compile(recording.computation, *pool_, options),
                        .slots = std::vector<void*>(recording.inputs().size()),
                        .bound = recording.bound,
                        .results = recording.results,
                        .output_names = recording.output_names,
                        .bounded_axes = recording.bounded_axes,
                        .lengths = recording.lengths,
                        .is_random = recording.is_random,
                        .assigns = !recording.computation.assignments.empty()};
  for (aten::BoundedAxis& axis : executable.bounded_axes)
    axis.output = executable.plan.outputs.size() - axis.output;
  for (const core::Tensor& tensor : executable.bound) executable.slots.push_back(tensor.data());
  if (executable.plan.steps.size() >= kStepsWorthReleasing) platform::release_free_memory();
  return executable;
}

void Executor::run(Executable& executable, Inputs inputs, Outputs outputs) {
  const plan::Plan& plan = executable.plan;
  std::vector<core::Tensor> aligned;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [data, dtype, shape, name] = inputs[i];
    require(data != nullptr || element_count(shape) == 0, ErrorCode::invalid_argument, "input ", i,
            " has no data");
    executable.slots[i] = const_cast<void*>(data);
    if (reinterpret_cast<uintptr_t>(data) % element_size(dtype) == 0) continue;
    aligned.push_back(core::Tensor::copy_of(dtype, {shape.begin(), shape.end()}, data));
    executable.slots[i] = aligned.back().data();
  }
  if (arena_.size() < plan.arena_bytes) {
    arena_ = {};  // The old and the new are never held together.
    arena_ = Buffer::allocate(plan.arena_bytes);
  }
  if (poison_ && plan.arena_bytes > 0) std::memset(arena_.data(), 0xff, plan.arena_bytes);

  const plan::Memory memory{arena_.data(), executable.slots};
  if (executable.assigns) ++assigning_runs_;
  run_steps(plan, memory);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const core::Tensor& target = outputs[i].tensor;
    if (target.byte_size() == 0) continue;
    std::memcpy(target.data(), plan.outputs[i].address.in(memory), target.byte_size());
  }
  if (kHasPadding && !outputs.empty()) drop_padding(executable, outputs);
}

void Executor::run_steps(const plan::Plan& plan, const plan::Memory& memory) {
  const size_t count = plan.steps.size();
  cancellation.check();
  if (profiler) times_.resize(count + 1);
  for (size_t i = 0; i < count; ++i) {
    // Once weights have begun to change, the call runs to its end.
    const Cancellation active = i < plan.first_commit_step ? cancellation : Cancellation();
    if (profiler) times_[i] = now_ns();
    try {
      plan.steps[i].run(memory, *pool_, active);
      active.check();
    } catch (...) {
      plan.undo(i, memory, *pool_);
      throw;
    }
  }
  if (!profiler) return;
  times_[count] = now_ns();
  for (size_t i = 0; i < count; ++i) profiler(plan.steps[i], times_[i], times_[i + 1] - times_[i]);
}

size_t Executor::folded_bytes() const {
  size_t bytes = 0;
  for (const auto& [fingerprint, entry] : constants_) {
    if (const auto tensor = entry.lock()) bytes += tensor->byte_size();
  }
  return bytes;
}

}  // namespace penlight::runtime
