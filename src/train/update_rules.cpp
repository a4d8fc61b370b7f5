#include "train/update_rules.h"

#include <algorithm>
#include <cmath>

#include "graph/ops.h"

namespace penlight::train {

using namespace graph;

namespace {

enum SgdCoefficient : uint8_t { kRate, kDecay, kMomentum, kIntake };
enum AdamCoefficient : uint8_t { kMeanIntake = 2, kBeta2, kSquareIntake, kUnbias, kEpsilon };

Value pick(Value coefficients, int64_t index) {
  return reshape(slice(coefficients, 0, index, 1), {});
}

Value sgd(const Settings& settings, Value k, Value parameter, Value gradient, Values& state) {
  if (settings.momentum != 0) {
    const Value buffer = state[0] = state[0] * pick(k, kMomentum) + gradient * pick(k, kIntake);
    gradient = settings.nesterov ? gradient + buffer * pick(k, kMomentum) : buffer;
  }
  return parameter - gradient * pick(k, kRate);
}

Value adam(const Settings& settings, Value k, Value parameter, Value gradient, Values& state) {
  state[0] = state[0] + (gradient - state[0]) * pick(k, kMeanIntake);
  state[1] = state[1] * pick(k, kBeta2) + gradient * gradient * pick(k, kSquareIntake);
  if (settings.amsgrad) state[2] = maximum(state[2], state[1]);
  const Value spread = sqrt(state.back()) * pick(k, kUnbias) + pick(k, kEpsilon);
  return parameter - state[0] / spread * pick(k, kRate);
}

}  // namespace

Coefficients coefficients_of(Algorithm algorithm, const Settings& settings, int64_t steps) {
  std::array<double, Coefficients().size()> k = {settings.lr, settings.weight_decay};
  if (algorithm == Algorithm::sgd) {
    k[kMomentum] = settings.momentum;
    k[kIntake] = steps == 0 ? 1 : 1 - settings.dampening;
  } else {
    const double step = static_cast<double>(steps) + 1;
    k[kRate] /= 1 - std::pow(settings.beta1, step);
    if (algorithm == Algorithm::adamw) k[kDecay] = 1 - settings.lr * settings.weight_decay;
    k[kMeanIntake] = 1 - settings.beta1;
    k[kBeta2] = settings.beta2;
    k[kSquareIntake] = 1 - settings.beta2;
    k[kUnbias] = 1 / std::sqrt(1 - std::pow(settings.beta2, step));
    k[kEpsilon] = settings.eps;
  }
  Coefficients result;
  std::ranges::transform(k, result.begin(), [](double x) { return static_cast<float>(x); });
  return result;
}

std::span<const char* const> state_names(Algorithm algorithm, const Settings& settings) {
  static constexpr const char* kSgd[] = {"momentum_buffer"};
  static constexpr const char* kAdam[] = {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
  if (algorithm == Algorithm::sgd) return {kSgd, settings.momentum != 0 ? 1U : 0U};
  return {kAdam, settings.amsgrad ? 3U : 2U};
}

Value updated(Algorithm algorithm, const Settings& settings, Value coefficients, Value parameter,
              Value gradient, Values& state) {
  if (settings.maximize) gradient = -gradient;
  if (settings.weight_decay != 0) {
    const Value scaled = parameter * pick(coefficients, kDecay);
    if (algorithm == Algorithm::adamw) {
      parameter = scaled;
    } else {
      gradient = gradient + scaled;
    }
  }
  const auto rule = algorithm == Algorithm::sgd ? sgd : adam;
  return rule(settings, coefficients, parameter, gradient, state);
}

}  // namespace penlight::train
