#include "api/training/handles.h"

using namespace penlight;
using namespace penlight::api;

penlight_optimizer::~penlight_optimizer() {
  if (optimizer == nullptr || module->turn.abandoned()) return;
  const std::lock_guard lock(module->turn);
  if (!module->module) return;
  static_cast<train::TrainingModule&>(*module->module).remove_optimizer(*optimizer);
}

namespace {

/// Calls `work(turn, optimizer)` in the turn of the optimiser's module.
template <class Work>
penlight_status with_optimizer(penlight_optimizer* handle, const Work& work) {
  return guarded([&] {
    const TrainingTurn turn(given(handle, "the optimiser").module.get());
    work(turn, *handle->optimizer);
  });
}

/// Calls `visit(name, field)` for each field of the struct that is one of the settings.
template <class Visit>
void for_each_field(penlight_settings& fields, const train::Settings& settings,
                    const Visit& visit) {
  using S = penlight_settings;
  static constexpr std::pair<const char*, double S::*> kNumbers[] = {
      {"lr", &S::lr},
      {"weight_decay", &S::weight_decay},
      {"momentum", &S::momentum},
      {"dampening", &S::dampening},
      {"beta1", &S::beta1},
      {"beta2", &S::beta2},
      {"eps", &S::eps}};
  static constexpr std::pair<const char*, bool S::*> kFlags[] = {
      {"nesterov", &S::nesterov}, {"amsgrad", &S::amsgrad}, {"maximize", &S::maximize}};
  for (const auto& [name, field] : kNumbers) {
    if (settings.has(name)) visit(name, fields.*field);
  }
  for (const auto& [name, field] : kFlags) {
    if (settings.has(name)) visit(name, fields.*field);
  }
}

train::Settings changed(train::Settings settings, const penlight_settings* changes) {
  penlight_settings fields = read_struct(&given(changes, "the settings"));
  for_each_field(fields, settings, [&](const char* name, double value) { settings[name] = value; });
  return settings;
}

train::Settings changed(train::Settings settings, const penlight_setting* changes, size_t count) {
  if (count > 0) require_pointer(changes, "the list of settings");
  for (const auto& [name, value] : std::span(changes, count)) {
    settings[&given(name, "a setting's name")] = value;
  }
  return settings;
}

std::optional<std::vector<std::string_view>> read_members(const char* const* names, size_t count) {
  if (names == nullptr) return std::nullopt;
  std::vector<std::string_view> members;
  for (size_t i = 0; i < count; ++i) members.emplace_back(&given(names[i], "a name"));
  return members;
}

train::Schedule read_schedule(const penlight_schedule* schedule) {
  const penlight_schedule s = read_struct(&given(schedule, "the schedule"));
  return {read_enum(s.curve, train::Schedule::Curve::cosine, "curve"),
          s.period,
          s.warmup_steps,
          s.gamma,
          s.start_factor,
          s.end_factor,
          s.eta_min};
}

}  // namespace

penlight_status penlight_optimizer_create(penlight_module* module, penlight_algorithm algorithm,
                                          penlight_optimizer** optimizer) {
  return guarded([&] {
    penlight_optimizer*& result = given(optimizer, "the result");
    Reference<penlight_optimizer> handle(new penlight_optimizer);
    handle->module.reset(retain(module));
    const std::span<const train::UpdateRule> rules = train::update_rules();
    const auto last = static_cast<int32_t>(rules.size() - 1);
    handle->optimizer = &TrainingTurn(module).trainer().add_optimizer(
        rules[read_enum(algorithm, last, "algorithm")]);
    result = handle.release();
  });
}

void penlight_optimizer_retain(penlight_optimizer* optimizer) { retain(optimizer); }
void penlight_optimizer_release(penlight_optimizer* optimizer) { Release()(optimizer); }

penlight_status penlight_optimizer_add_group(penlight_optimizer* optimizer,
                                             const char* const* names, size_t count,
                                             const penlight_settings* settings) {
  return with_optimizer(optimizer, [&](const Turn&, train::Optimizer& self) {
    self.add_group(read_members(names, count), changed(self.rule().defaults(), settings));
  });
}

penlight_status penlight_optimizer_add_group_with(penlight_optimizer* optimizer,
                                                  const char* const* names, size_t count,
                                                  const penlight_setting* settings,
                                                  size_t setting_count) {
  return with_optimizer(optimizer, [&](const Turn&, train::Optimizer& self) {
    self.add_group(read_members(names, count),
                   changed(self.rule().defaults(), settings, setting_count));
  });
}

penlight_status penlight_optimizer_group_count(penlight_optimizer* optimizer, size_t* count) {
  return with_optimizer(optimizer, [&](const Turn&, const train::Optimizer& self) {
    given(count, "the result") = self.state().groups.size();
  });
}

penlight_status penlight_optimizer_get_settings(penlight_optimizer* optimizer, size_t group,
                                                penlight_settings* settings) {
  return with_optimizer(optimizer, [&](const Turn&, const train::Optimizer& self) {
    const train::Settings& values = self.settings(group);
    penlight_settings fields = {};
    for_each_field(fields, values, [&]<class T>(const char* name, T& field) {
      field = static_cast<T>(values[name]);
    });
    write_struct(fields, given(settings, "the result"));
  });
}

penlight_status penlight_optimizer_set_settings(penlight_optimizer* optimizer, size_t group,
                                                const penlight_settings* settings) {
  return with_optimizer(optimizer, [&](const Turn&, train::Optimizer& self) {
    self.set_settings(group, changed(self.settings(group), settings));
  });
}

penlight_status penlight_optimizer_get_setting(penlight_optimizer* optimizer, size_t group,
                                               const char* name, double* value) {
  return with_optimizer(optimizer, [&](const Turn&, const train::Optimizer& self) {
    given(value, "the result") = self.settings(group)[&given(name, "the setting's name")];
  });
}

penlight_status penlight_optimizer_change_settings(penlight_optimizer* optimizer, size_t group,
                                                   const penlight_setting* settings, size_t count) {
  return with_optimizer(optimizer, [&](const Turn&, train::Optimizer& self) {
    self.set_settings(group, changed(self.settings(group), settings, count));
  });
}

penlight_status penlight_optimizer_set_max_grad_norm(penlight_optimizer* optimizer,
                                                     double max_norm) {
  return with_optimizer(
      optimizer, [&](const Turn&, train::Optimizer& self) { self.set_max_grad_norm(max_norm); });
}

penlight_status penlight_optimizer_step(penlight_optimizer* optimizer,
                                        const penlight_tensor* gradients, size_t count) {
  return with_optimizer(optimizer, [&](const TrainingTurn& turn, train::Optimizer& self) {
    if (gradients == nullptr) return turn.trainer().update(self, std::nullopt);
    turn.trainer().update(self, turn.view(gradients, count));
  });
}

penlight_status penlight_optimizer_make_private(penlight_optimizer* optimizer,
                                                const penlight_privacy* privacy) {
  return with_optimizer(optimizer, [&](const Turn&, train::Optimizer& self) {
    const penlight_privacy p = read_struct(&given(privacy, "the settings"));
    self.make_private({p.noise_multiplier, p.max_grad_norm, p.expected_batch_size, p.dataset_size});
  });
}

penlight_status penlight_optimizer_sample_batch(penlight_optimizer* optimizer,
                                                penlight_tensors** indices) {
  return with_optimizer(optimizer, [&](const Turn&, const train::Optimizer& self) {
    penlight_tensors*& result = given(indices, "the result");
    const train::PrivacySettings& settings = self.privacy().settings;
    if constexpr (train::kHasPrivacy) {
      const std::vector<int64_t> sample =
          train::poisson_sample(settings.dataset_size, settings.sample_rate());
      result = new penlight_tensors(
          {{"indices", core::Tensor::copy_of(DType::int64, {std::ssize(sample)}, sample.data())}});
    }
  });
}

penlight_status penlight_optimizer_epsilon(penlight_optimizer* optimizer, double delta,
                                           double* epsilon) {
  return with_optimizer(optimizer, [&](const Turn&, const train::Optimizer& self) {
    const train::Privacy& privacy = self.privacy();
    if constexpr (train::kHasPrivacy)
      given(epsilon, "the result") = train::epsilon_of(privacy.history, delta);
  });
}

penlight_status penlight_optimizer_add_schedule(penlight_optimizer* optimizer,
                                                const penlight_schedule* schedule, size_t* number) {
  return with_optimizer(optimizer, [&](const Turn&, train::Optimizer& self) {
    const size_t added = self.add_schedule(read_schedule(schedule), /*alone=*/false);
    if (number != nullptr) *number = added;
  });
}

penlight_status penlight_optimizer_step_schedule(penlight_optimizer* optimizer, size_t number) {
  return with_optimizer(optimizer,
                        [&](const Turn&, train::Optimizer& self) { self.step_schedule(number); });
}

penlight_status penlight_optimizer_add_plateau(penlight_optimizer* optimizer,
                                               const penlight_plateau* plateau, size_t* number) {
  return with_optimizer(optimizer, [&](const Turn&, train::Optimizer& self) {
    const penlight_plateau p = read_struct(&given(plateau, "the schedule"));
    const size_t added = self.add_plateau({p.factor, p.patience, p.threshold, p.cooldown, p.min_lr,
                                           p.eps, p.maximize, p.absolute_threshold});
    if (number != nullptr) *number = added;
  });
}

penlight_status penlight_optimizer_report_metric(penlight_optimizer* optimizer, size_t number,
                                                 double metric) {
  return with_optimizer(
      optimizer, [&](const Turn&, train::Optimizer& self) { self.report_metric(number, metric); });
}

penlight_status penlight_optimizer_get_last_lr(penlight_optimizer* optimizer, size_t number,
                                               double* rates, size_t* count) {
  return with_optimizer(optimizer, [&](const Turn&, const train::Optimizer& self) {
    const size_t room = given(count, "the count");
    if (room > 0) require_pointer(rates, "the list of rates");
    size_t written = 0;
    for (const auto& [base, last] : self.schedule(number).rates) {
      if (last && written < room) rates[written++] = *last;
    }
    *count = written;
  });
}

penlight_status penlight_optimizer_set_schedule(penlight_optimizer* optimizer,
                                                const penlight_schedule* schedule) {
  return with_optimizer(optimizer, [&](const Turn&, train::Optimizer& self) {
    if (schedule == nullptr) return self.remove_schedules();
    self.add_schedule(read_schedule(schedule), /*alone=*/true);
  });
}

penlight_status penlight_optimizer_advance_schedule(penlight_optimizer* optimizer) {
  return with_optimizer(optimizer,
                        [](const Turn&, train::Optimizer& self) { self.step_all_schedules(); });
}
