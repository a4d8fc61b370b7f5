#include "api/turn_mutex.h"

namespace penlight::api {

bool TurnMutex::abandoned() const noexcept { return users_ > 0 && generation_ != fork_count(); }

void TurnMutex::lock() noexcept {
  generation_ = fork_count();
  ++users_;
  mutex_.lock();
}

void TurnMutex::unlock() noexcept {
  mutex_.unlock();
  --users_;
}

}  // namespace penlight::api
