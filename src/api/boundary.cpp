#include "api/boundary.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>

#include "build_config.h"

namespace penlight::api {
namespace {

static_assert(static_cast<int>(ErrorCode::invalid_argument) == PENLIGHT_INVALID_ARGUMENT &&
              static_cast<int>(ErrorCode::internal) == PENLIGHT_INTERNAL);

/// Holds each thread's message. Unlike `thread_local`, a key never aborts for want of memory.
pthread_key_t message_key() {
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    pthread_key_create(&created, std::free);
    return created;
  }();
  return key;
}

penlight_status report(ErrorCode code, const char* message) {
  std::free(pthread_getspecific(message_key()));
  char* copy = strdup(message);
  if (pthread_setspecific(message_key(), copy) != 0) std::free(copy);
  return static_cast<penlight_status>(code);
}

}  // namespace

penlight_status report_exception() noexcept try { throw; } catch (const Failure& failure) {
  return report(failure.code(), failure.what());
} catch (const std::bad_alloc&) {
  return report(ErrorCode::out_of_memory, "out of memory");
} catch (const std::length_error&) {
  return report(ErrorCode::out_of_memory, "out of memory");
} catch (const std::exception& exception) {
  return report(ErrorCode::internal, exception.what());
} catch (...) {
  return report(ErrorCode::internal, "an unknown exception");
}

void require_pointer(const void* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, name, " is NULL");
}

void copy_struct(const void* from, void* to, size_t callers_size, size_t own_size) {
  require(callers_size >= sizeof(size_t), ErrorCode::invalid_argument, "a struct's size is ",
          callers_size, "; set it to the struct's sizeof");
  std::memcpy(to, from, std::min(callers_size, own_size));
}

}  // namespace penlight::api

const char* penlight_last_error() {
  const void* message = pthread_getspecific(penlight::api::message_key());
  return message != nullptr ? static_cast<const char*>(message) : "";
}

const char* penlight_version() { return PENLIGHT_BUILD_VERSION; }
