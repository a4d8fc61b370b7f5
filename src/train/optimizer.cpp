#include "train/optimizer.h"

#include <algorithm>

#include "graph/ops.h"
#include "train/safeguards.h"

namespace penlight::train {

using namespace graph;

Optimizer::Optimizer(const UpdateRule& rule, const runtime::Weights& weights,
                     runtime::PlanCache& plans)
    : rule_(rule),
      weights_(weights),
      plans_(plans),
      coefficient_values_(
          core::Tensor::zeros(DType::float32, {std::ssize(weights), kMaxCoefficients})) {}

size_t Optimizer::state_bytes() const {
  size_t bytes = 0;
  for (const auto& [weight, parameter] : state_.parameters) {
    for (const auto& [name, tensor] : parameter.tensors) bytes += tensor.byte_size();
  }
  return bytes;
}

void Optimizer::add_group(const std::optional<std::vector<std::string_view>>& names,
                          const Settings& settings) {
  rule_.check(settings);
  std::map<size_t, OptimizerState::Parameter> members;
  for (size_t weight = 0; !names && weight < weights_.size(); ++weight) {
    if (weights_[weight].trainable && !has(weight)) members[weight].group = state_.groups.size();
  }
  for (const std::string_view name : names.value_or(std::vector<std::string_view>())) {
    const size_t weight = weights_.index_of(name);
    require(weights_[weight].trainable, kInvalid, "'", name, "' is not trainable");
    require(!has(weight), kInvalid, "'", name, "' is in another parameter group already");
    members[weight].group = state_.groups.size();
  }
  for (const auto& [weight, member] : members) {
    require(!rule_.is_lazy || weights_[weight].table == aten::TableKind::sparse, kInvalid,
            rule_.name,
            " takes only the weights of embeddings with no max_norm and sparse=True, and '",
            weights_[weight].name(), "' is not one; give it to another optimiser, such as Adam");
  }
  for (RunningSchedule& running : state_.schedules) running.rates.reserve(running.rates.size() + 1);
  state_.groups.push_back({settings, settings["lr"]});
  state_.parameters.merge(members);
  double& rate = state_.groups.back().settings["lr"];
  for (RunningSchedule& running : state_.schedules) {
    running.rates.push_back({.base = settings["lr"]});
    rate = running.schedule.joining_rate(rate, running.position);
  }
  plans_.drop(this);
}

const Settings& Optimizer::settings(size_t group) const {
  require(group < state_.groups.size(), kInvalid, "there is no parameter group ", group,
          "; the optimiser has ", state_.groups.size());
  return state_.groups[group].settings;
}

void Optimizer::set_settings(size_t group, const Settings& settings) {
  rule_.check(settings);
  if (!this->settings(group).same_formula(settings)) plans_.drop(this);
  state_.groups[group].settings = settings;
}

void Optimizer::set_max_grad_norm(double max_norm) {
  check_not_negative("max_grad_norm", max_norm);
  if ((max_norm == 0) != (state_.max_grad_norm == 0)) plans_.drop(this);
  state_.max_grad_norm = max_norm;
}

void Optimizer::make_private(const PrivacySettings& settings) {
  require(!rule_.is_lazy, kInvalid, rule_.name,
          " cannot be private, since noise must reach every row; use Adam");
  state_.privacy.change(settings);
  plans_.drop(this);
}

const Privacy& Optimizer::privacy() const {
  require(is_private(), ErrorCode::invalid_state,
          "the optimiser is not private; call make_private first");
  return state_.privacy;
}

void Optimizer::restore(OptimizerState state) noexcept {
  plans_.drop(this);
  state_ = std::move(state);
}

void Optimizer::allocate_state(std::span<const Gradient> gradients) {
  std::vector<Shape> shapes;
  std::vector<std::pair<OptimizerState::Parameter*, const UpdateRule::State*>> owners;
  for (const Gradient& gradient : gradients) {
    OptimizerState::Parameter& parameter = state_.parameters.at(gradient.weight);
    for (const UpdateRule::State& state : rule_.state) {
      if (!state.is_needed(settings(parameter.group)) || parameter.tensors.contains(state.name))
        continue;
      shapes.push_back(gradient.parameter.shape());
      owners.emplace_back(&parameter, &state);
    }
  }
  auto owner = owners.begin();
  for (const core::Tensor& tensor : core::allocate_together(shapes)) {
    const auto [parameter, state] = *owner++;
    const double start = state->start.empty() ? 0 : settings(parameter->group)[state->start];
    std::ranges::fill(tensor.elements<float>(), static_cast<float>(start));
    parameter->tensors[state->name] = tensor;
  }
}

Gradient Optimizer::in_best_form(const Gradient& gradient) const {
  if (!gradient.is_by_rows()) {
    require(!rule_.is_lazy, kInvalid, rule_.name, " needs to know which rows of '",
            weights_[gradient.weight].name(), "' were read, so it takes no gradient of your own");
    return gradient;
  }
  const bool saves_work =
      rule_.rests_without_gradient != nullptr &&
      rule_.rests_without_gradient(settings(state_.parameters.at(gradient.weight).group)) &&
      2 * gradient.value.size() <= gradient.parameter.size();
  return rule_.is_lazy || saves_work ? coalesced(gradient) : made_whole(gradient);
}

void Optimizer::record(runtime::Recording& recording, std::span<const Gradient> given) {
  std::vector<Gradient> gradients;
  Values values;
  for (const Gradient& gradient : given) {
    values.push_back(gradients.emplace_back(in_best_form(gradient)).value);
  }
  allocate_state(gradients);
  Value factor;
  if (state_.max_grad_norm != 0 && !gradients.empty()) {
    factor = clipping_factor(joint_norm(values), recording.read(max_norm_));
  }
  for (Gradient& gradient : gradients) {
    if (factor) gradient.value = gradient.value * factor;
    record_update(recording, gradient);
  }
}

void Optimizer::record_update(runtime::Recording& recording, const Gradient& gradient) {
  const auto part_of = [&](Value whole) {
    return gradient.is_by_rows() ? gather(whole, 0, gradient.rows) : whole;
  };
  const auto with_part = [&](Value whole, Value part) {
    return gradient.is_by_rows() ? scatter(whole, 0, gradient.rows, part) : part;
  };
  auto& [group, steps, tensors] = state_.parameters.at(gradient.weight);
  const auto row = static_cast<int64_t>(gradient.weight);
  Update update{
      .settings = settings(group),
      .parameter = part_of(gradient.parameter),
      .gradient = gradient.value,
      .coefficient_values = squeeze(slice(recording.read(coefficient_values_), 0, row, 1), 0)};
  for (const UpdateRule::State& state : rule_.state) {
    if (!state.is_needed(update.settings)) continue;
    update.state[state.name] = part_of(recording.read(tensors[state.name]));
  }
  recording.assign(weights_[gradient.weight].stored,
                   with_part(gradient.parameter, rule_.function(update)));
  for (const auto& [name, state] : update.state) {
    recording.assign(tensors[name], with_part(recording.read(tensors[name]), state));
  }
  coefficients_[group] = std::move(update.coefficients);
}

void Optimizer::begin_step(std::span<const size_t> weights) noexcept {
  max_norm_.elements<float>()[0] = static_cast<float>(state_.max_grad_norm);
  using Row = std::array<float, kMaxCoefficients>;
  const std::span<Row> rows = coefficient_values_.elements<Row>();
  const OptimizerState::Parameter* previous = nullptr;
  Row row{};
  for (const size_t weight : weights) {
    const OptimizerState::Parameter& parameter = state_.parameters.find(weight)->second;
    if (previous == nullptr || previous->group != parameter.group ||
        previous->steps != parameter.steps) {
      const Settings& settings = state_.groups[parameter.group].settings;
      const double step = static_cast<double>(parameter.steps) + 1;
      float* value = row.data();
      for (const Coefficient& coefficient : coefficients_.find(parameter.group)->second) {
        *value++ = static_cast<float>(coefficient(settings, step));
      }
    }
    rows[weight] = row;
    previous = &parameter;
  }
}

void Optimizer::end_step(std::span<const size_t> weights) noexcept {
  if (is_private()) ++state_.privacy.history.back().count;
  for (const size_t weight : weights) {
    OptimizerState::Parameter& parameter = state_.parameters.find(weight)->second;
    if (!parameter.tensors.empty()) ++parameter.steps;
  }
}

}  // namespace penlight::train
