// Gathers stores into loops, so that memory is walked as few times as can be.
#pragma once

#include <vector>

#include "plan/task.h"

namespace penlight::plan {

/// Takes work in an order in which it could run. A loop stays open, for later stores to join, until
/// other work needs its results or a kernel comes. Open loops never depend on each other, so any
/// two may merge.
class Fuser {
 public:
  /// `inlined` says which maps are computed by their users. Closed tasks go to `tasks`.
  Fuser(const std::vector<bool>& inlined, bool fuse, std::vector<Task>& tasks)
      : inlined_(inlined), fuse_(fuse), tasks_(tasks) {}

  /// `computes` is set if the store is what gives a map its memory.
  void add_store(const Store& store, bool computes = false);
  void add_kernel(Task task);
  void close_all();

 private:
  void add_reads(graph::Value operand, Task& loop) const;
  bool is_random(graph::Value map) const;
  bool join_rows(const Task& loop);
  void close(size_t index);

  const std::vector<bool>& inlined_;
  bool fuse_;
  std::vector<Task>& tasks_;
  std::vector<Task> open_;
};

}  // namespace penlight::plan
