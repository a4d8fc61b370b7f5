// Threads that share the tiles of one kernel call.
#pragma once

#include <cstdint>
#include <memory>

namespace penlight {

/// The number of fast cores that this process may run on.
int default_thread_count();

/// One caller at a time; the caller works too, as worker 0.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return threads_; }

  /// Calls `work(tile, worker)` for each tile in [0, tiles), and returns when all are done.
  /// Which worker takes which tile varies: a worker's number may choose scratch memory, but must
  /// not affect a result. Allocates nothing.
  template <class Work>
  void for_each(int64_t tiles, const Work& work) noexcept {
    run(tiles, &work, [](const void* context, int64_t tile, int worker) {
      (*static_cast<const Work*>(context))(tile, worker);
    });
  }

 private:
  using Task = void (*)(const void* context, int64_t tile, int worker);
  struct Shared;

  void run(int64_t tiles, const void* context, Task task) noexcept;

  int threads_;
  std::unique_ptr<Shared> shared_;
};

}  // namespace penlight
