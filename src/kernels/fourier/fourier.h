// Fourier transforms, with a signal in each lane of a vector.
#pragma once

#include "kernels/kernel.h"

namespace penlight::kernels {

struct FourierProblem {
  int64_t signals = 0;
  int64_t length = 0;
  int64_t kept = 0;
  int64_t sign = 0;
  bool is_real = false;
};

/// The operands are dense, and those of `graph::fourier`.
KernelPointer make_fourier(const FourierProblem& problem, int threads);

}  // namespace penlight::kernels
