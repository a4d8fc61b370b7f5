// The layers that the kernel benchmark times.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "kernels/kernel.h"

namespace penlight::benchmarks {

/// A layer's forward kernel, or one of its gradients.
struct Pass {
  std::function<kernels::KernelPointer(int threads)> make;
  /// The elements of the two inputs and of the output.
  std::array<int64_t, 3> sizes = {};
};

struct Layer {
  std::string model;
  std::string name;
  /// How often the model has this layer.
  int count = 1;
  /// In each pass. As is usual, taps in the padding are counted.
  double operations = 0;
  /// Forward, the input's gradient, the weight's gradient. Those that the model skips are empty.
  std::array<Pass, 3> passes;
};

/// Large square products, then the layers of the workloads in workloads.py.
std::vector<Layer> all_layers();

}  // namespace penlight::benchmarks
