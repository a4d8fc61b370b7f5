// A compiled computation: a flat list of kernel calls.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "kernels/kernel.h"

namespace penlight::plan {

/// The memory that one run works with.
struct Memory {
  /// Aligned to 64, with at least the plan's `arena_bytes`; its contents do not matter.
  std::byte* arena = nullptr;
  /// For each slot that the computation reads or assigns, its elements.
  std::span<void* const> slots;
};

/// Where an operand is.
struct Address {
  enum class Space : uint8_t { arena, slot, constant };

  Space space = Space::arena;
  size_t slot = 0;
  std::byte* constant = nullptr;
  size_t offset = 0;  // in bytes

  std::byte* in(const Memory& memory) const {
    if (space == Space::arena) return memory.arena + offset;
    return (space == Space::slot ? static_cast<std::byte*>(memory.slots[slot]) : constant) + offset;
  }
};

/// What a check throws, with the first value that it found outside its bounds.
struct OutOfBounds : Failure {
  OutOfBounds(ErrorCode code, std::string message, int64_t found)
      : Failure(code, std::move(message)), value(found) {}

  int64_t value;
};

/// What a step and its kernel allocate, on average. A kernel with long tables counts for more.
inline constexpr size_t kStepBytes = 2048;

/// The most operands that a kernel has.
inline constexpr size_t kMaxOperands = 32;

struct Step;

/// What a step runs in place of a kernel: other steps.
class Routine {
 public:
  virtual ~Routine() = default;

  virtual size_t scratch_bytes() const = 0;
  /// Roughly, the memory that it holds itself.
  virtual size_t own_bytes() const = 0;
  virtual void run(const Step& step, const Memory& memory, ThreadPool& pool,
                   Cancellation cancellation) const = 0;
};

struct Step {
  /// With neither, the step is a check, which reads `checked_count` int64s from its one operand.
  std::shared_ptr<const kernels::Kernel> kernel;
  std::shared_ptr<const Routine> routine;
  std::vector<Address> operands;
  size_t scratch_offset = 0;
  graph::Bounds bounds;
  int64_t checked_count = 0;

  /// For profiles: the kind of kernel, its shapes, and a product's floating-point operations.
  const char* name = "";
  std::string detail;
  int64_t flops = 0;

  /// Allocates nothing, unless it is a check that fails: that throws.
  void run(const Memory& memory, ThreadPool& pool, Cancellation cancellation = {}) const;
};

struct Output {
  graph::Type type;
  /// Dense. In the arena, it is valid until the arena is next used.
  Address address;
};

/// Puts back what a write in place has replaced.
struct Undo {
  /// The step that saves the old elements.
  size_t saving_step = 0;
  Step step;
};

struct Plan {
  std::vector<Step> steps;
  /// The latest write's comes first.
  std::vector<Undo> undoing;
  /// A run may stop before any step up to this one: `undo` then leaves no deferred assignment made.
  /// Once this step has begun, nothing can fail, and the run must go on to the end.
  size_t first_commit_step = 0;
  std::vector<Output> outputs;
  size_t arena_bytes = 0;
  /// The constants that it has folded; and, roughly, its steps and kernels themselves.
  size_t folded_bytes = 0;
  size_t own_bytes = 0;
  /// Keeps alive the constants that the steps read.
  std::vector<std::shared_ptr<const core::Tensor>> constants;
  /// The results of folding among them, which other plans may share.
  std::vector<std::shared_ptr<const core::Tensor>> folded;

  /// For a run that has stopped, with `finished_steps` whole steps behind it.
  void undo(size_t finished_steps, const Memory& memory, ThreadPool& pool) const;

  /// What a memory limit counts.
  size_t total_bytes() const { return arena_bytes + folded_bytes + own_bytes; }
};

}  // namespace penlight::plan
