// Compiles recordings, and runs them in one arena on one thread pool.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "core/cancellation.h"
#include "core/precision.h"
#include "core/thread_pool.h"
#include "plan/constant_cache.h"
#include "runtime/executable.h"
#include "runtime/recording.h"

namespace penlight::runtime {

using Profiler = std::function<void(const plan::Step& step, int64_t start_ns, int64_t duration_ns)>;

/// The environment variable PENLIGHT_DEBUG, as it is at construction, may hold the words
/// "unoptimized", which turns the optional passes off, and "poison", which fills the arena with NaN
/// before each run.
class Executor {
 public:
  Executor(int threads, Precision precision);

  bool optimizes() const { return optimize_; }
  ThreadPool& pool() { return *pool_; }
  int threads() const { return pool_->size(); }
  /// Plans compiled before must not run again.
  void replace_pool(std::unique_ptr<ThreadPool> pool) noexcept { pool_ = std::move(pool); }
  Precision precision() const { return precision_; }
  Precision precision_of(const Recording& recording) const {
    return recording.needs_float32 ? Precision::float32 : precision_;
  }
  /// Plans compiled before keep their own.
  void set_precision(Precision precision) noexcept { precision_ = precision; }

  /// `plan::CompileOptions` explains the last three. The recording's graph is cleared.
  Executable compile(Recording& recording, size_t memory_limit, bool keeps_outliers, bool is_lean);

  /// Allocates nothing, unless the arena has to grow or an input is misaligned.
  void run(Executable& executable, Inputs inputs, Outputs outputs);
  /// The elements of an output of the latest run, where they lie.
  const void* output(const Executable& executable, size_t index) const {
    return executable.plan.outputs[index].address.in({arena_.data(), executable.slots});
  }
  /// Counts the runs that may have written to a slot.
  uint64_t assigning_runs() const { return assigning_runs_; }

  /// The bytes of the constants that live plans have folded.
  size_t folded_bytes() const;
  /// For when a constant's elements change. Plans compiled before must not run again.
  void forget_constants() { constants_.clear(); }

  void release_arena() { arena_ = {}; }

  Cancellation cancellation;
  Profiler profiler;

 private:
  void run_steps(const plan::Plan& plan, const plan::Memory& memory);

  std::unique_ptr<ThreadPool> pool_;
  Buffer arena_;
  plan::ConstantCache constants_;
  std::vector<int64_t> times_;
  uint64_t assigning_runs_ = 0;
  Precision precision_;
  bool optimize_;
  bool verify_;
  bool poison_;
};

}  // namespace penlight::runtime
