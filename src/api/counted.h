// The reference count of a handle.
#pragma once

#include <atomic>
#include <memory>

namespace penlight::api {

struct Counted {
  std::atomic<size_t> references = 1;
};

/// Returns the handle, which may be null.
template <class Handle>
Handle* retain(Handle* handle) {
  if (handle != nullptr) ++handle->references;
  return handle;
}

struct Release {
  template <class Handle>
  void operator()(Handle* handle) const {
    if (handle != nullptr && --handle->references == 0) delete handle;
  }
};

/// Holds one reference.
template <class Handle>
using Reference = std::unique_ptr<Handle, Release>;

}  // namespace penlight::api
