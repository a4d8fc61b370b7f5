// Learning-rate schedules, with the arithmetic of torch.optim.lr_scheduler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "train/plateau.h"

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
  /// The rate at a position, if nothing else has changed it since it was `base`.
  double rate(double base, int64_t position) const;
  /// The rate at a position after the first, given that at the one before.
  double next_rate(double present, double base, int64_t position) const;
  /// The rate of a group that is added at a position.
  double joining_rate(double base, int64_t position) const;
};

/// One of an optimiser's schedules, and how far it has come.
struct RunningSchedule {
  struct Rates {
    /// What the curve scales.
    double base = 0;
    /// What this schedule last set; absent if the group was added after that.
    std::optional<double> last;
  };

  Schedule schedule;
  int64_t position = 0;
  /// One for each group.
  std::vector<Rates> rates;
  /// The groups that the optimiser had when the schedule was made.
  size_t first_groups = 0;
  /// Whether another was made since its last step.
  bool superseded = false;
  /// If present, it sets the rates, and the curve is flat.
  std::optional<Plateau> plateau = {};
};

}  // namespace penlight::train
