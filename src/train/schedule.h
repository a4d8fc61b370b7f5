// Learning-rate schedules, in the closed forms of torch.optim.lr_scheduler.
#pragma once

#include <cstdint>

namespace penlight::train {

/// `penlight/training.h` gives the formulas.
struct Schedule {
  enum class Curve : uint8_t { step, linear, cosine };

  Curve curve = Curve::step;
  int64_t period = 0;
  int64_t warmup_steps = 0;
  double gamma = 0;
  double start_factor = 0;
  double end_factor = 0;
  double eta_min = 0;

  /// Throws if a field is out of range.
  void check() const;
  double rate(double initial_rate, int64_t position) const;
};

}  // namespace penlight::train
