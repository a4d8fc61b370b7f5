// What every function of the C API does: check its arguments, and turn exceptions into a status.
#pragma once

#include <cstddef>
#include <string_view>

#include "core/error.h"
#include "penlight.h"

namespace penlight::api {

/// Call it while handling an exception. It sets this thread's message.
penlight_status report_exception() noexcept;

template <class Work>
penlight_status guarded(const Work& work) noexcept try {
  work();
  return PENLIGHT_OK;
} catch (...) {
  return report_exception();
}

/// Calls `work`, and begins the message of its failure with the name of the file at fault.
template <class Work>
void blaming(std::string_view file_name, const Work& work) try {
  work();
} catch (const Failure& failure) {
  throw failure.within(file_name);
}

void require_pointer(const void* pointer, const char* name);

template <class T>
T& given(T* pointer, const char* name) {
  require_pointer(pointer, name);
  return *pointer;
}

/// Copies as much of a struct that starts with its size as both sides know. A new field must not
/// lie in the padding at the end of the old struct, which a caller may have left unset.
void copy_struct(const void* from, void* to, size_t callers_size, size_t own_size);

/// All zeros for NULL, and for the fields that the caller's release did not have.
template <class Struct>
Struct read_struct(const Struct* from) {
  Struct result{};
  if (from != nullptr) copy_struct(from, &result, from->size, sizeof(Struct));
  return result;
}

template <class Struct>
void write_struct(Struct value, Struct& to) {
  value.size = to.size;
  copy_struct(&value, &to, to.size, sizeof(Struct));
}

/// An enumeration's value, which must be from 0 to `last`.
template <class Enum>
Enum read_enum(int32_t value, Enum last, const char* name) {
  require(value >= 0 && value <= static_cast<int32_t>(last), ErrorCode::invalid_argument, value,
          " is not a known ", name);
  return static_cast<Enum>(value);
}

}  // namespace penlight::api
