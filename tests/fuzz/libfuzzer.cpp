// libFuzzer's way in to the reader that PENLIGHT_FUZZ_READER names.

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "fuzz/readers.h"

namespace {

using penlight::fuzz::Damage;
using penlight::fuzz::Reader;

const Reader* reader = nullptr;
size_t tried = 0;
size_t accepted = 0;

const Reader& chosen_reader() {
  const char* name = std::getenv("PENLIGHT_FUZZ_READER");
  for (const Reader& candidate : penlight::fuzz::readers()) {
    if (name != nullptr && std::string_view(name) == candidate.name) return candidate;
  }
  std::fputs("PENLIGHT_FUZZ_READER names no reader of tests/fuzz/readers.cpp\n", stderr);
  std::exit(2);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t capacity);

/// Adds the reader's seeds to the arguments.
int LLVMFuzzerInitialize(int* count, char*** values) {
  reader = &chosen_reader();
  static std::string seeds = "-seed_inputs=";
  for (const std::string& path : reader->seeds()) seeds += path + ",";
  seeds.pop_back();
  static std::vector<char*> arguments(*values, *values + *count);
  arguments.insert(arguments.end(), {seeds.data(), nullptr});
  ++*count;
  *values = arguments.data();
  return std::atexit([] { std::fprintf(stderr, "%zu of %zu were accepted\n", accepted, tried); });
}

size_t LLVMFuzzerCustomCrossOver(const char* data, size_t size, const char* donor,
                                 size_t donor_size, char* result, size_t capacity, unsigned seed) {
  std::string bytes(data, size);
  Damage damage(seed, LLVMFuzzerMutate);
  damage.donor = {donor, donor_size};
  reader->damage(bytes, damage);
  return bytes.copy(result, capacity);
}

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t capacity, unsigned seed) {
  return LLVMFuzzerCustomCrossOver(data, size, nullptr, 0, data, capacity, seed);
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  ++tried;
  // Refused files stay out of the corpus, or else nearly every mutation would start from one.
  if (!reader->use({data, size})) return -1;
  ++accepted;
  return 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
