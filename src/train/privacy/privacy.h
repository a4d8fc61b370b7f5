// What makes an optimiser's steps private: DP-SGD (Abadi and others, 2016).
#pragma once

#include <vector>

#include "core/selection.h"
#include "train/privacy/accountant.h"

namespace penlight::train {

inline constexpr bool kHasPrivacy = is_selected("kernel.privacy");

/// `penlight/training.h` explains them.
struct PrivacySettings {
  double noise_multiplier = 0;
  double max_grad_norm = 0;
  double expected_batch_size = 0;
  int64_t dataset_size = 0;

  double sample_rate() const { return expected_batch_size / static_cast<double>(dataset_size); }
  /// Throws if one is out of range, or the build leaves privacy out.
  void check() const;
};

struct Privacy {
  PrivacySettings settings;
  /// Empty for an optimiser that is not private. The last has the present settings.
  std::vector<PrivateSteps> history;

  bool is_on() const { return kHasPrivacy && !history.empty(); }
  void change(const PrivacySettings& changed);
};

}  // namespace penlight::train
