// A step before it has a kernel and addresses.
#pragma once

#include <vector>

#include "core/precision.h"
#include "graph/graph.h"
#include "kernels/products/epilogue.h"
#include "plan/access.h"

namespace penlight::plan {

/// Sends the elements of an operand to memory.
struct Store {
  /// Absent for the result of a kernel, and for a plain copy of the one read of the task.
  graph::Value source;
  Access target;
  Reduction reduction = Reduction::none;

  /// The length of the rows, if it reduces each run of adjoining elements to one; otherwise 0.
  int64_t reduced_row() const;
};

/// One loop that makes several stores, the kernel of one node, or several such that are joined.
struct Task {
  /// Of the tasks around a write in place, as `plan/in_place.h` describes them.
  enum class Role : uint8_t { ordinary, saves, undoes };

  const graph::Node* node = nullptr;
  /// The loop's nest.
  Cuts cuts;
  /// The length of the innermost axis, if the loop uses what it reduces along that; otherwise 0.
  int64_t row = 0;
  /// Of a product.
  kernels::Epilogue epilogue;
  Precision precision = Precision::float32;
  /// As in `kernels::Gemm`.
  bool keeps_outliers = false;
  /// In the order of the kernel's operands. A loop reads no two alike.
  std::vector<Access> reads;
  std::vector<Store> stores;
  Role role = Role::ordinary;
  /// What it was joined from: a convolution and the passes around it (`plan/norms.h`), or loops
  /// that run side by side (`plan/updates.h`).
  std::vector<Task> parts;

  bool is_loop() const { return node == nullptr && parts.empty(); }
  bool writes(BufferId buffer) const;
  bool reads_from(BufferId buffer) const;
};

/// Of a task's kernel.
struct StepCost {
  size_t scratch_bytes = 0;
  int64_t flops = 0;
};

/// What a buffer is for.
struct BufferUse {
  size_t bytes = 0;
  /// An input or a constant, which has memory of its own.
  const graph::Node* source = nullptr;
  /// The slot that it lies in, if it is the target of an assignment.
  std::optional<size_t> slot;
  /// Whether it must outlast the run.
  bool is_output = false;
  /// Whether it must not be dropped and computed again.
  bool is_pinned = false;

  bool in_arena() const { return source == nullptr && !slot; }
};

struct Schedule {
  std::vector<Task> tasks;
  /// From this task on, all are loops, and they alone make the deferred assignments.
  size_t first_commit = 0;
  std::vector<BufferUse> buffers;

  /// Absent unless the access reads a slot as it was when the run began.
  std::optional<size_t> slot_read(const Access& read) const;
  /// Takes a flag for each task.
  void remove_tasks(const std::vector<bool>& is_removed);
};

}  // namespace penlight::plan
