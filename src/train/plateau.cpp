#include "train/plateau.h"

#include <algorithm>

#include "train/settings.h"

namespace penlight::train {

void Plateau::check() const {
  require(factor >= 0 && factor < 1, kInvalid, "factor is ", factor,
          "; it must be at least 0 and below 1");
  check_not_negative("patience", static_cast<double>(patience));
  check_not_negative("threshold", threshold);
  check_not_negative("cooldown", static_cast<double>(cooldown));
  check_not_negative("min_lr", min_lr);
  check_not_negative("eps", eps);
}

bool Plateau::report(double metric) {
  const double value = maximizes ? -metric : metric;
  const double to_beat =
      absolute_threshold ? best - threshold : best * (maximizes ? 1 + threshold : 1 - threshold);
  if (value < to_beat) {
    best = value;
    bad_reports = 0;
  } else {
    ++bad_reports;
  }
  if (cooldown_left > 0) {
    --cooldown_left;
    bad_reports = 0;
  }
  if (bad_reports <= patience) return false;
  cooldown_left = cooldown;
  bad_reports = 0;
  return true;
}

double Plateau::lowered(double rate) const {
  const double lower = std::max(rate * factor, min_lr);
  return rate - lower > eps ? lower : rate;
}

}  // namespace penlight::train
