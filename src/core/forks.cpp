#include "core/forks.h"

#include <pthread.h>

namespace penlight {

uint32_t fork_count() noexcept {
  // It changes only in a new child, which has one thread.
  static uint32_t count = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace penlight
