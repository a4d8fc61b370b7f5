// Errors, and the ownership of the C API's handles.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "../penlight.h"

namespace penlight::inline v1 {

enum class Status : penlight_status {
  invalid_argument = PENLIGHT_INVALID_ARGUMENT,
  invalid_file = PENLIGHT_INVALID_FILE,
  unsupported = PENLIGHT_UNSUPPORTED,
  io = PENLIGHT_IO,
  out_of_memory = PENLIGHT_OUT_OF_MEMORY,
  invalid_state = PENLIGHT_INVALID_STATE,
  cancelled = PENLIGHT_CANCELLED,
  not_finite = PENLIGHT_NOT_FINITE,
  internal = PENLIGHT_INTERNAL,
};

class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  Status status() const noexcept { return status_; }

 private:
  Status status_;
};

inline const char* version() { return penlight_version(); }

/// Nothing in this namespace is public, and neither is a function that takes one of its types.
namespace detail {

inline void check(penlight_status status) {
  if (status != PENLIGHT_OK) throw Error(static_cast<Status>(status), penlight_last_error());
}

/// One reference to an object of the C API.
template <class T, void (*Retain)(T*), void (*Release)(T*)>
class Handle {
 public:
  Handle() = default;
  Handle(const Handle& other) : pointer_(other.pointer_) { Retain(pointer_); }
  Handle(Handle&& other) noexcept : pointer_(std::exchange(other.pointer_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Handle() { Release(pointer_); }

  T* get() const { return pointer_; }
  /// Where a C function puts the reference that this empty handle is to own.
  T** out() { return &pointer_; }

 private:
  T* pointer_ = nullptr;
};

using TensorsHandle = Handle<penlight_tensors, penlight_tensors_retain, penlight_tensors_release>;
using ModelHandle = Handle<penlight_model, penlight_model_retain, penlight_model_release>;
using ModuleHandle = Handle<penlight_module, penlight_module_retain, penlight_module_release>;
using OptimizerHandle =
    Handle<penlight_optimizer, penlight_optimizer_retain, penlight_optimizer_release>;

}  // namespace detail
}  // namespace penlight::inline v1
