// An optimiser: its parameter groups, their state and their schedules.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "runtime/plan_cache.h"
#include "runtime/recording.h"
#include "runtime/weights.h"
#include "train/gradient.h"
#include "train/privacy/privacy.h"
#include "train/schedule.h"
#include "train/update_rules.h"

namespace penlight::train {

/// All of an optimiser that a checkpoint keeps.
struct OptimizerState {
  struct Group {
    Settings settings;
    /// The rate that its first schedule found: PyTorch's `initial_lr`.
    double initial_rate = 0;
  };

  struct Parameter {
    size_t group = 0;
    /// The updates that its tensors have had.
    int64_t steps = 0;
    /// Those of the rule's state that an update has needed so far, laid out as the weight is.
    std::map<std::string_view, core::Tensor> tensors;
  };

  std::vector<Group> groups;
  /// By the index of the weight.
  std::map<size_t, Parameter> parameters;
  double max_grad_norm = 0;
  Privacy privacy;
  /// In the order in which they were made.
  std::vector<RunningSchedule> schedules;
};

class Optimizer {
 public:
  /// All three must outlive it. It drops its own plans whenever their formula is out of date.
  Optimizer(const UpdateRule& rule, const runtime::Weights& weights, runtime::PlanCache& plans);
  ~Optimizer() { plans_.drop(this); }
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  const UpdateRule& rule() const { return rule_; }
  const OptimizerState& state() const { return state_; }
  bool has(size_t weight) const { return state_.parameters.contains(weight); }
  size_t state_bytes() const;

  /// With no names, takes all the trainable parameters that are in no group yet.
  void add_group(const std::optional<std::vector<std::string_view>>& names,
                 const Settings& settings);
  const Settings& settings(size_t group) const;
  void set_settings(size_t group, const Settings& settings);
  void set_max_grad_norm(double max_norm);
  bool is_private() const { return state_.privacy.is_on(); }
  void make_private(const PrivacySettings& settings);
  /// Throws unless it is private.
  const Privacy& privacy() const;
  void restore(OptimizerState state) noexcept;

  /// Sets its first rates, and gives its number. If `alone`, it replaces the others.
  size_t add_schedule(const Schedule& schedule, bool alone);
  void remove_schedules() noexcept { state_.schedules.clear(); }
  const RunningSchedule& schedule(size_t number) const;
  void step_schedule(size_t number);
  void step_all_schedules();
  /// Adds a schedule that goes by `report_metric`, and gives its number.
  size_t add_plateau(const Plateau& plateau);
  void report_metric(size_t number, double metric);
  /// Readies a checkpoint's schedules to stand for those that the caller has made, or throws.
  void fit_schedules(std::vector<RunningSchedule>& saved) const;

  /// Records the updates of parameters that it has.
  void record(runtime::Recording& recording, std::span<const Gradient> gradients);
  /// Goes before each run of such a recording, with the weights of its gradients...
  void begin_step(std::span<const size_t> weights) noexcept;
  /// ...and this after each that succeeds.
  void end_step(std::span<const size_t> weights) noexcept;

 private:
  size_t place_of_schedule(size_t number) const;
  void advance(std::span<RunningSchedule> schedules);
  void allocate_state(std::span<const Gradient> gradients);
  /// By distinct rows where the rule needs that or it saves work, and otherwise whole.
  Gradient in_best_form(const Gradient& gradient) const;
  void record_update(runtime::Recording& recording, const Gradient& gradient);

  const UpdateRule& rule_;
  const runtime::Weights& weights_;
  runtime::PlanCache& plans_;
  OptimizerState state_;
  size_t schedules_made_ = 0;
  /// For each group, the coefficients that its recorded updates read; for each weight, a row of
  /// their values.
  std::map<size_t, std::vector<Coefficient>> coefficients_;
  core::Tensor coefficient_values_;
  core::Tensor max_norm_ = core::Tensor::zeros(DType::float32, {});
};

}  // namespace penlight::train
