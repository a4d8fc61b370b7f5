#include "guarded.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <random>

#include "core/buffer.h"

namespace penlight::kernels {
namespace {

constexpr std::byte kStale{0xFF};
constexpr size_t kLeadingBytes = 256;

size_t rounded_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

}  // namespace

GuardedBytes::GuardedBytes(size_t size) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = rounded_up(kLeadingBytes + size, page);
  void* start =
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(start), usable + page};
  data_ = mapping_.data() + usable - size;
  std::fill_n(data_ - kLeadingBytes, kLeadingBytes + size, kStale);
  EXPECT_EQ(mprotect(data_ + size, page, PROT_NONE), 0);
}

GuardedBytes::~GuardedBytes() {
  EXPECT_EQ(std::count(data_ - kLeadingBytes, data_, kStale), ptrdiff_t{kLeadingBytes})
      << "a kernel wrote before the start of its memory";
  munmap(mapping_.data(), mapping_.size());
}

std::vector<float> run_guarded(const Kernel& kernel, int threads, const std::vector<float>& first,
                               const std::vector<float>& second, size_t output_size) {
  const GuardedBytes a(first.size() * sizeof(float));
  const GuardedBytes b(second.size() * sizeof(float));
  const GuardedBytes c(output_size * sizeof(float));
  const GuardedBytes scratch(rounded_up(kernel.scratch_bytes(), kAlignment));
  std::memcpy(a.data(), first.data(), first.size() * sizeof(float));
  std::memcpy(b.data(), second.data(), second.size() * sizeof(float));

  ThreadPool pool(threads);
  void* const operands[] = {a.data(), b.data(), c.data()};
  kernel.run({operands, scratch.data(), pool});

  const auto* output = reinterpret_cast<const float*>(c.data());
  return {output, output + output_size};
}

std::vector<float> small_integers(size_t count, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 9) - 4;
  return values;
}

std::vector<float> fractions(size_t count, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 2001) / 1000 - 1;
  return values;
}

}  // namespace penlight::kernels
