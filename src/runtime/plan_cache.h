// A module's executables, by what they do and the types of their inputs.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <span>
#include <vector>

#include "runtime/executable.h"
#include "runtime/tensor_view.h"

namespace penlight::runtime {

/// What an executable does: with the types of its inputs, the key of the cache.
struct Purpose {
  enum class Kind : uint8_t {
    forward,
    other_method,
    gradients,
    accumulation,
    step,
    private_step,
    update,
    clipping
  };

  Kind kind = Kind::forward;
  /// The optimiser, if there is one.
  const void* owner = nullptr;
  /// Whatever else the computation depends on.
  std::span<const int64_t> detail;

  bool takes_gradients() const {
    return kind == Kind::gradients || kind == Kind::accumulation || kind == Kind::step ||
           kind == Kind::private_step;
  }
};

/// Bounded by bytes. When it is full, the executables that have gone unused for longest are
/// dropped.
class PlanCache {
 public:
  /// Null if there is none. Allocates nothing once it has seen a key as long.
  Executable* find(const Purpose& purpose, Inputs inputs);
  Executable& add(const Purpose& purpose, Inputs inputs, Executable executable);

  /// Drops the oldest executables, but never the latest, until all that remain fit.
  void shrink_until(const std::function<bool(const Executable&)>& fits);
  /// The memory of the plans themselves.
  size_t own_bytes() const { return own_bytes_; }
  /// Counts the calls of `add`.
  uint64_t additions() const { return additions_; }

  void drop(const void* owner);
  void clear();

 private:
  struct Entry {
    const void* owner = nullptr;
    std::vector<int64_t> key;
    Executable executable;
  };

  void build_key(const Purpose& purpose, Inputs inputs);
  void drop_oldest();

  /// The latest first.
  std::list<Entry> entries_;
  std::vector<int64_t> key_;
  size_t own_bytes_ = 0;
  uint64_t additions_ = 0;
};

}  // namespace penlight::runtime
