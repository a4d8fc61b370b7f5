// An optimiser's schedules. Each changes the rates from what they are, so they chain.
//
// The caller knows a schedule by a number, which counts those made before it. A checkpoint replaces
// the list, perhaps with one of another length, so numbers are counted back from its end.
#include <algorithm>

#include "train/optimizer.h"

namespace penlight::train {
namespace {

constexpr const char* kOrder =
    "; before loading a checkpoint, make the schedules that it was saved with, in their order";

void check_scheduled(double rate) {
  require(is_not_negative(rate), ErrorCode::invalid_state, "the schedule would take the rate to ",
          rate, ", which is negative or too large; stop stepping it, or set a rate by hand");
}

}  // namespace

size_t Optimizer::add_schedule(const Schedule& schedule, bool alone) {
  schedule.check();
  std::vector<RunningSchedule>& schedules = state_.schedules;
  // Those that only a checkpoint brought have no number, so nothing will step them.
  alone = alone || schedules_made_ == 0;
  const size_t known_groups = alone || schedules.empty() ? 0 : schedules.back().first_groups;
  RunningSchedule added{.schedule = schedule, .first_groups = state_.groups.size()};
  for (const auto& [settings, initial_rate] : state_.groups) {
    // PyTorch's cosine turns back towards the rate that the group's first schedule found.
    const bool returns =
        schedule.curve == Schedule::Curve::cosine && added.rates.size() < known_groups;
    added.rates.push_back(
        {returns ? initial_rate : settings["lr"], schedule.rate(settings["lr"], 0)});
    check_scheduled(schedule.rate(settings["lr"], 0));
  }
  schedules.push_back(std::move(added));

  if (alone) schedules.erase(schedules.begin(), schedules.end() - 1);
  for (RunningSchedule& other : schedules) other.superseded = &other != &schedules.back();
  for (size_t i = 0; i < state_.groups.size(); ++i) {
    auto& [settings, initial_rate] = state_.groups[i];
    if (i >= known_groups) initial_rate = settings["lr"];
    settings["lr"] = schedule.rate(settings["lr"], 0);
  }
  return schedules_made_++;
}

size_t Optimizer::place_of_schedule(size_t number) const {
  require(number < schedules_made_, kInvalid, "the optimiser has no schedule ", number);
  const size_t from_end = schedules_made_ - number;
  require(from_end <= state_.schedules.size(), ErrorCode::invalid_state,
          "the optimiser no longer has this schedule: it was removed, or a checkpoint without it "
          "was loaded; make it again");
  return state_.schedules.size() - from_end;
}

const RunningSchedule& Optimizer::schedule(size_t number) const {
  return state_.schedules[place_of_schedule(number)];
}

size_t Optimizer::add_plateau(const Plateau& plateau) {
  plateau.check();
  const size_t number = add_schedule({.period = 1, .gamma = 1}, /*alone=*/false);
  state_.schedules.back().plateau = plateau;
  return number;
}

void Optimizer::report_metric(size_t number, double metric) {
  RunningSchedule& running = state_.schedules[place_of_schedule(number)];
  if (!running.plateau) fail(ErrorCode::invalid_state, "this schedule takes no metric", kOrder);
  if (running.plateau->report(metric)) {
    for (auto& [settings, initial_rate] : state_.groups) {
      settings["lr"] = running.plateau->lowered(settings["lr"]);
    }
  }
  advance({&running, 1});
}

void Optimizer::step_schedule(size_t number) {
  require(!schedule(number).plateau, ErrorCode::invalid_state, "this schedule takes a metric",
          kOrder);
  advance(std::span(state_.schedules).subspan(place_of_schedule(number), 1));
}

void Optimizer::step_all_schedules() {
  require(!state_.schedules.empty(), ErrorCode::invalid_state, "the optimiser has no schedule");
  advance(state_.schedules);
}

void Optimizer::advance(std::span<RunningSchedule> schedules) {
  // The first round only checks, so that a failure changes nothing.
  for (const bool commits : {false, true}) {
    for (size_t group = 0; group < state_.groups.size(); ++group) {
      double rate = state_.groups[group].settings["lr"];
      for (RunningSchedule& running : schedules) {
        rate = running.schedule.next_rate(rate, running.rates[group].base, running.position + 1);
        check_scheduled(rate);
        if (commits) running.rates[group].last = state_.groups[group].settings["lr"] = rate;
      }
    }
  }
  for (RunningSchedule& running : schedules) {
    ++running.position;
    running.superseded = false;
  }
}

void Optimizer::fit_schedules(std::vector<RunningSchedule>& saved) const {
  if (schedules_made_ == 0 || saved.size() <= schedules_made_) return;
  // A program that goes from one schedule to the next may make only one before it loads.
  std::erase_if(saved, [](const RunningSchedule& running) { return running.superseded; });
  require(saved.size() <= schedules_made_, ErrorCode::invalid_file, "the checkpoint has ",
          saved.size(), " schedules in use, and this optimiser has ", schedules_made_,
          "; make them all, in the same order, before loading it");
}

}  // namespace penlight::train
