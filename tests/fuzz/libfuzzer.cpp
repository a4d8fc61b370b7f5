// libFuzzer's way in to the target that PENLIGHT_FUZZ_TARGET names.

#include <cstring>

#include "fuzz/damage.h"
#include "fuzz/targets.h"

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  const bool is_zip = size >= 2 && std::memcmp(data, "PK", 2) == 0;
  if (seed % (is_zip ? 8 : 2) == 0) return LLVMFuzzerMutate(data, size, capacity);
  return penlight::fuzz::damaged({data, size}, seed).copy(data, capacity);
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  penlight::fuzz::PENLIGHT_FUZZ_TARGET({data, size});
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
