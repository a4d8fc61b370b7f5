// What private steps have spent, by Rényi differential privacy (Mironov, Talwar and Zhang, 2019).
#pragma once

#include <cstdint>
#include <span>

namespace penlight::train {

/// Steps of the Gaussian mechanism, each on a Poisson sample.
struct PrivateSteps {
  double noise_multiplier = 0;
  /// The chance that an example is in a batch.
  double sample_rate = 0;
  int64_t count = 0;
};

/// An epsilon at which all these steps together are (epsilon, delta)-private. Infinite without
/// noise.
double epsilon_of(std::span<const PrivateSteps> history, double delta);

}  // namespace penlight::train
