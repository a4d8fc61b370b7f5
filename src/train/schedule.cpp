#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "train/settings.h"

namespace penlight::train {

void Schedule::check() const {
  require(period > 0, ErrorCode::invalid_argument, "the schedule's length is ", period,
          "; it must be at least 1");
  check_not_negative("warmup_steps", static_cast<double>(warmup_steps));
  check_not_negative("gamma", gamma);
  check_not_negative("start_factor", start_factor);
  check_not_negative("end_factor", end_factor);
  check_not_negative("eta_min", eta_min);
}

double Schedule::rate(double initial_rate, int64_t position) const {
  if (position < warmup_steps) {
    return rate(initial_rate, warmup_steps) * static_cast<double>(position + 1) /
           static_cast<double>(warmup_steps);
  }
  const double periods = static_cast<double>(position - warmup_steps) / static_cast<double>(period);
  switch (curve) {
    case Curve::step:
      return initial_rate * std::pow(gamma, std::floor(periods));
    case Curve::linear:
      return initial_rate * std::lerp(start_factor, end_factor, std::min(periods, 1.0));
    default:
      return eta_min + (initial_rate - eta_min) * (1 + std::cos(std::numbers::pi * periods)) / 2;
  }
}

}  // namespace penlight::train
