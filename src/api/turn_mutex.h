// The mutex that calls on a module take turns on.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "core/forks.h"

namespace penlight::api {

/// A fork copies only the thread that calls it, so in the child nobody would ever finish another
/// thread's turn. This mutex knows when that has happened.
class TurnMutex {
 public:
  /// Whether a fork cut off a thread that held or awaited it. It must not be locked then.
  bool abandoned() const noexcept;

  void lock() noexcept;
  void unlock() noexcept;

 private:
  std::mutex mutex_;
  /// The threads that hold or await it, and how many forks had led to their process.
  std::atomic<uint32_t> users_ = 0;
  std::atomic<uint32_t> generation_ = fork_count();
};

}  // namespace penlight::api
