#include "train/privacy/accountant.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/error.h"

namespace penlight::train {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

double log_of_sum(double log_a, double log_b) {
  return std::max(log_a, log_b) + std::log1p(std::exp(-std::abs(log_a - log_b)));
}

/// One step's Rényi divergence of order a, with noise s and sample rate q:
///
///   log E[(1 - q + q exp((2 z - 1) / (2 s^2)))^a] / (a - 1),   z ~ N(0, s^2)
double divergence(double order, double sigma, double rate) {
  const double variance = sigma * sigma;
  // That of the Gaussian mechanism alone, which bounds it.
  if (rate == 1 || sigma < 0.05) return order / (2 * variance);
  // The mass lies between 0 and the order. The integrand is analytic within pi s^2 of the real
  // line, so with this spacing the trapezoidal rule is right to about e^-39.
  const double spacing = std::min(sigma, variance) / 2;
  const auto points = static_cast<int64_t>((order + 24 * sigma) / spacing);
  double log_total = -kEndless;
  for (int64_t point = 0; point <= points; ++point) {
    const double z = static_cast<double>(point) * spacing - 12 * sigma;
    const double log_ratio =
        log_of_sum(std::log1p(-rate), std::log(rate) + (2 * z - 1) / (2 * variance));
    log_total = log_of_sum(log_total, order * log_ratio - z * z / (2 * variance));
  }
  const double log_mean = log_total + std::log(spacing / sigma / std::sqrt(2 * std::numbers::pi));
  return std::max(log_mean, 0.0) / (order - 1);
}

}  // namespace

double epsilon_of(std::span<const PrivateSteps> history, double delta) {
  require(delta > 0 && delta < 1, kInvalid, "delta is ", delta,
          "; it must lie between 0 and 1, and should be well below 1 / dataset_size");
  if (std::ranges::count(history, 0, &PrivateSteps::count) == std::ssize(history)) return 0;
  double best = kEndless;
  // Every order gives a bound. These are 1.1, 1.2, ... 11, 12, ... 63.
  for (int tenths = 11; tenths <= 630; tenths += tenths < 110 ? 1 : 10) {
    const double order = tenths / 10.0;
    double total = 0;
    for (const auto& [sigma, rate, count] : history) {
      if (count > 0) total += static_cast<double>(count) * divergence(order, sigma, rate);
    }
    // Balle, Barthe, Gaboardi, Hsu and Sato (2020), theorem 21.
    best = std::min(best, total + std::log1p(-1 / order) - std::log(delta * order) / (order - 1));
  }
  return std::max(best, 0.0);
}

}  // namespace penlight::train
