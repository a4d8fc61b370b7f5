#include "api/turn_mutex.h"

#include <pthread.h>

namespace penlight::api {
namespace {

/// It changes only in a new child, which has one thread.
uint32_t process_generation = 0;

}  // namespace

TurnMutex::TurnMutex() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++process_generation; });
}

bool TurnMutex::abandoned() const noexcept {
  return users_ > 0 && generation_ != process_generation;
}

void TurnMutex::lock() noexcept {
  if (generation_ != process_generation) generation_ = process_generation;
  ++users_;
  mutex_.lock();
}

void TurnMutex::unlock() noexcept {
  mutex_.unlock();
  --users_;
}

}  // namespace penlight::api
