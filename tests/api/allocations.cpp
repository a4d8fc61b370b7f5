#include "api/allocations.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> releases = 0;

}  // namespace

int64_t penlight::test::allocation_count() { return allocations; }
int64_t penlight::test::live_allocation_count() { return allocations - releases; }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#ifdef PENLIGHT_TEST_SANITIZED

// Relaxed, or ThreadSanitizer would take every allocation for a synchronisation.
extern "C" void __sanitizer_malloc_hook(const volatile void*, size_t) {
  allocations.fetch_add(1, std::memory_order_relaxed);
}
extern "C" void __sanitizer_free_hook(const volatile void*) {
  releases.fetch_add(1, std::memory_order_relaxed);
}

#else

namespace {

std::atomic<int64_t> doomed = 0;

bool may_allocate() {
  if (++allocations != doomed) return true;
  ++releases;
  errno = ENOMEM;
  return false;
}

}  // namespace

void penlight::test::fail_allocation(int64_t number) { doomed = number; }

#pragma GCC visibility push(default)
extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* block);

void* malloc(size_t size) noexcept { return may_allocate() ? __libc_malloc(size) : nullptr; }

void* calloc(size_t count, size_t size) noexcept {
  return may_allocate() ? __libc_calloc(count, size) : nullptr;
}

void* realloc(void* block, size_t size) noexcept {
  if (!may_allocate()) return nullptr;
  if (block != nullptr) ++releases;
  return __libc_realloc(block, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return may_allocate() ? __libc_memalign(alignment, size) : nullptr;
}

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = aligned_alloc(alignment, size);
  return *block != nullptr ? 0 : ENOMEM;
}

void free(void* block) noexcept {
  if (block != nullptr) ++releases;
  __libc_free(block);
}
}
#pragma GCC visibility pop

#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
