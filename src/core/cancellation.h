// How a running call learns that it should stop.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/error.h"

namespace penlight {

/// A call is cancelled once the count of requests differs from what it was when the call began.
struct Cancellation {
  const std::atomic<uint32_t>* requests = nullptr;
  uint32_t at_start = 0;

  bool requested() const noexcept {
    return requests != nullptr && requests->load(std::memory_order_relaxed) != at_start;
  }
  void check() const { require(!requested(), ErrorCode::cancelled, "the call was cancelled"); }
};

}  // namespace penlight
