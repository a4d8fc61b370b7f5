// torch.optim.lr_scheduler.ReduceLROnPlateau: lowers the rates when a metric stops improving.
#pragma once

#include <cstdint>
#include <limits>

namespace penlight::train {

/// `penlight/training.h` explains the settings.
struct Plateau {
  double factor = 0;
  int64_t patience = 0;
  double threshold = 0;
  int64_t cooldown = 0;
  double min_lr = 0;
  double eps = 0;
  bool maximizes = false;
  bool absolute_threshold = false;

  /// Negated if it `maximizes`, so that lower is always better.
  double best = std::numeric_limits<double>::infinity();
  int64_t bad_reports = 0;
  int64_t cooldown_left = 0;

  /// Throws if a field is out of range.
  void check() const;
  /// Takes the next value of the metric, and says whether the rates are to fall.
  bool report(double metric);
  double lowered(double rate) const;
};

}  // namespace penlight::train
