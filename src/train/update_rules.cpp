#include "train/update_rules.h"

#include <algorithm>
#include <cmath>

#include "graph/ops.h"

namespace penlight::train {

using namespace graph;

namespace {

Value signed_gradient(const Update& update) {
  return update.is_on("maximize") ? -update.gradient : update.gradient;
}

/// With that of the penalty weight_decay / 2 * |parameter|^2.
Value penalized_gradient(Update& update) {
  const Value gradient = signed_gradient(update);
  if (!update.is_on("weight_decay")) return gradient;
  return gradient + update.parameter * update["weight_decay"];
}

Value sgd(Update& update) {
  Value gradient = penalized_gradient(update);
  if (update.is_on("momentum")) {
    const Value momentum = update["momentum"];
    const Value undamped = update.coefficient(
        [](const Settings& s, double step) { return step == 1 ? 1 : 1 - s["dampening"]; });
    Value& buffer = update.state.at("momentum_buffer");
    buffer = buffer * momentum + gradient * undamped;
    gradient = update.is_on("nesterov") ? gradient + buffer * momentum : buffer;
  }
  return update.parameter - gradient * update["lr"];
}

void check_nesterov(const Settings& s) {
  require(s["nesterov"] == 0 || (s["momentum"] > 0 && s["dampening"] == 0), kInvalid,
          "nesterov needs a momentum above 0 and no dampening");
}

/// What Adam subtracts. Both moments start at zero, and dividing by 1 - beta^step undoes that bias.
Value adam_step(Update& update, Value gradient) {
  const Value rate = update.coefficient(
      [](const Settings& s, double step) { return s["lr"] / (1 - std::pow(s["beta1"], step)); });
  const Value correction = update.coefficient(
      [](const Settings& s, double step) { return 1 / std::sqrt(1 - std::pow(s["beta2"], step)); });
  Value& mean = update.state.at("exp_avg");
  Value& mean_square = update.state.at("exp_avg_sq");
  mean = mean + (gradient - mean) * update.complement("beta1");
  mean_square = mean_square * update["beta2"] + gradient * gradient * update.complement("beta2");
  Value square = mean_square;
  if (update.is_on("amsgrad")) {
    Value& largest = update.state.at("max_exp_avg_sq");
    square = largest = maximum(largest, mean_square);
  }
  return mean / (sqrt(square) * correction + update["eps"]) * rate;
}

Value adam(Update& update) {
  return update.parameter - adam_step(update, penalized_gradient(update));
}

Value adamw(Update& update) {
  Value parameter = update.parameter;
  if (update.is_on("weight_decay")) {
    parameter = parameter * update.coefficient([](const Settings& s, double /*step*/) {
      return 1 - s["lr"] * s["weight_decay"];
    });
  }
  return parameter - adam_step(update, signed_gradient(update));
}

Value rmsprop(Update& update) {
  const Value gradient = penalized_gradient(update);
  const Value one_minus_alpha = update.complement("alpha");
  Value& mean_square = update.state.at("square_avg");
  mean_square = mean_square * update["alpha"] + gradient * one_minus_alpha * gradient;
  Value variance = mean_square;
  if (update.is_on("centered")) {
    Value& mean = update.state.at("grad_avg");
    mean = mean + (gradient - mean) * one_minus_alpha;
    variance = mean_square - mean * mean;
  }
  Value direction = gradient / (sqrt(variance) + update["eps"]);
  if (update.is_on("momentum")) {
    Value& buffer = update.state.at("momentum_buffer");
    direction = buffer = buffer * update["momentum"] + direction;
  }
  return update.parameter - direction * update["lr"];
}

Value adagrad(Update& update) {
  const Value gradient = penalized_gradient(update);
  const Value rate = update.coefficient(
      [](const Settings& s, double step) { return s["lr"] / (1 + (step - 1) * s["lr_decay"]); });
  Value& squares = update.state.at("sum");
  squares = squares + gradient * gradient;
  return update.parameter - gradient / (sqrt(squares) + update["eps"]) * rate;
}

/// Unlike Adam's, its `eps` is added before the second moment's bias is undone.
Value sparse_adam(Update& update) {
  const Value gradient = signed_gradient(update);
  const Value rate = update.coefficient([](const Settings& s, double step) {
    return s["lr"] * std::sqrt(1 - std::pow(s["beta2"], step)) / (1 - std::pow(s["beta1"], step));
  });
  Value& mean = update.state.at("exp_avg");
  Value& mean_square = update.state.at("exp_avg_sq");
  mean = mean + (gradient - mean) * update.complement("beta1");
  mean_square = mean_square + (gradient * gradient - mean_square) * update.complement("beta2");
  return update.parameter - mean / (sqrt(mean_square) + update["eps"]) * rate;
}

bool has_no_decay(const Settings& s) { return s["weight_decay"] == 0; }
bool is_plain_sgd(const Settings& s) { return has_no_decay(s) && s["momentum"] == 0; }

constexpr Setting::Range kBelowOne = Setting::Range::below_one;
constexpr Setting::Range kFlag = Setting::Range::flag;

// Programs know a rule by its index, so a new row goes at the end.
// clang-format off
constexpr UpdateRule kUpdateRules[] = {
    {"SGD", sgd,
     {{"lr", 1e-3}, {"momentum", 0}, {"dampening", 0}, {"weight_decay", 0},
      {"nesterov", 0, kFlag}, {"maximize", 0, kFlag}},
     {{"momentum_buffer", "momentum"}},
     check_nesterov, is_plain_sgd},
    {"Adam", adam,
     {{"lr", 1e-3}, {"beta1", 0.9, kBelowOne}, {"beta2", 0.999, kBelowOne}, {"eps", 1e-8},
      {"weight_decay", 0}, {"amsgrad", 0, kFlag}, {"maximize", 0, kFlag}},
     {{"exp_avg"}, {"exp_avg_sq"}, {"max_exp_avg_sq", "amsgrad"}}},
    {"AdamW", adamw,
     {{"lr", 1e-3}, {"beta1", 0.9, kBelowOne}, {"beta2", 0.999, kBelowOne}, {"eps", 1e-8},
      {"weight_decay", 1e-2}, {"amsgrad", 0, kFlag}, {"maximize", 0, kFlag}},
     {{"exp_avg"}, {"exp_avg_sq"}, {"max_exp_avg_sq", "amsgrad"}}},
    {"RMSprop", rmsprop,
     {{"lr", 1e-2}, {"alpha", 0.99}, {"eps", 1e-8}, {"weight_decay", 0}, {"momentum", 0},
      {"centered", 0, kFlag}, {"maximize", 0, kFlag}},
     {{"square_avg"}, {"grad_avg", "centered"}, {"momentum_buffer", "momentum"}}},
    {"Adagrad", adagrad,
     {{"lr", 1e-2}, {"lr_decay", 0}, {"weight_decay", 0}, {"initial_accumulator_value", 0},
      {"eps", 1e-10}, {"maximize", 0, kFlag}},
     {{"sum", "", "initial_accumulator_value"}},
     nullptr, has_no_decay},
    {"SparseAdam", sparse_adam,
     {{"lr", 1e-3}, {"beta1", 0.9, kBelowOne}, {"beta2", 0.999, kBelowOne}, {"eps", 1e-8},
      {"maximize", 0, kFlag}},
     {{"exp_avg"}, {"exp_avg_sq"}},
     nullptr, nullptr, /*is_lazy=*/true},
};
// clang-format on

static_assert(std::ranges::all_of(kUpdateRules, [](const UpdateRule& rule) {
  return rule.settings.begin()->name == "lr";
}));

}  // namespace

std::span<const UpdateRule> update_rules() { return kUpdateRules; }

void UpdateRule::check(const Settings& values) const {
  values.check_ranges();
  if (check_together != nullptr) check_together(values);
}

Value Update::coefficient(Coefficient formula) {
  formula(settings, 1);  // A misspelt setting throws here, since it must not during a step.
  const int64_t index = std::ssize(coefficients);
  require(index < kMaxCoefficients, ErrorCode::internal, "an update has too many coefficients");
  coefficients.push_back(std::move(formula));
  return reshape(slice(coefficient_values, 0, index, 1), {});
}

Value Update::operator[](std::string_view setting) {
  return coefficient([setting](const Settings& s, double /*step*/) { return s[setting]; });
}

Value Update::complement(std::string_view setting) {
  return coefficient([setting](const Settings& s, double /*step*/) { return 1 - s[setting]; });
}

}  // namespace penlight::train
