// Memory that shows when a kernel strays outside its operands.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernels/kernel.h"

namespace penlight::kernels {

/// Bytes that end at a page that may be neither read nor written. They start as 0xFF, which reads
/// as NaN, and so do the bytes before them; the destructor fails the test if those have changed.
class GuardedBytes {
 public:
  explicit GuardedBytes(size_t size);
  ~GuardedBytes();
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;

  std::byte* data() const { return data_; }

 private:
  std::span<std::byte> mapping_;
  std::byte* data_;
};

/// Runs a kernel with float32 operands and one output, all guarded, as is its scratch memory.
std::vector<float> run_guarded(const Kernel& kernel, int threads, const std::vector<float>& first,
                               const std::vector<float>& second, size_t output_size);

/// Whole numbers from -4 to 4, whose sums of products are exact in any order.
std::vector<float> small_integers(size_t count, unsigned seed);

/// Numbers whose sums of products depend on the order.
std::vector<float> fractions(size_t count, unsigned seed);

}  // namespace penlight::kernels
