#include "plan/assemble.h"

#include <algorithm>

#include "kernels/selection.h"
#include "plan/arena.h"
#include "plan/bind.h"
#include "plan/inlining.h"
#include "plan/norms.h"
#include "plan/recompute.h"
#include "plan/schedule.h"
#include "plan/updates.h"

namespace penlight::plan {

using namespace graph;

namespace {

/// A value that weighs less than a step is never worth one to restore.
constexpr size_t kTinyBytes = 1024;
/// A lean plan aims at this part of the arena, which costs a deep model less than one more forward
/// pass, but at no less than that size.
constexpr size_t kLeanShare = 6;
constexpr size_t kSmallArena = size_t{16} << 20;

struct Placed {
  Sequence sequence;
  ArenaLayout arena;

  Placed(const Schedule& schedule, Sequence turns, std::span<const StepCost> costs,
         size_t small_bytes)
      : sequence(std::move(turns)), arena(lay_out_arena(schedule, sequence, costs, small_bytes)) {}

  /// Of the access's first element, if `buffer` is the buffer or the copy that it goes to.
  Address address(const Schedule& schedule, const Access& access, BufferId buffer) const {
    const BufferUse use = sequence.use_of(buffer, schedule);
    const size_t offset = static_cast<size_t>(access.offset) * element_size(access.dtype);
    if (use.in_arena()) return {.offset = arena.offsets[buffer] + offset};
    if (use.slot || use.source->primitive == Primitive::input) {
      const size_t slot = use.slot ? *use.slot : use.source->get<Slot>().index;
      return {.space = Address::Space::slot, .slot = slot, .offset = offset};
    }
    return {.space = Address::Space::constant,
            .constant = use.source->get<Constant>().tensor.buffer().data(),
            .offset = offset};
  }

  void give_addresses(Step& step, const Schedule& schedule, size_t turn) const {
    const Task& task = schedule.tasks[sequence.turns[turn].task];
    const BufferId* buffer = sequence.operands_of(turn).data();
    step.operands.reserve(task.reads.size() + task.stores.size());
    for (const Access& x : task.reads) step.operands.push_back(address(schedule, x, *buffer++));
    for (const Store& x : task.stores)
      step.operands.push_back(address(schedule, x.target, *buffer++));
  }
};

/// The size of each value that the tasks write to the arena.
std::vector<size_t> value_sizes(const Recomputer& recomputer) {
  std::vector<size_t> sizes;
  for (BufferId buffer = 0; buffer < recomputer.lifetimes.size(); ++buffer) {
    const BufferUse& use = recomputer.schedule.buffers[buffer];
    if (use.in_arena() && !recomputer.lifetimes[buffer].writers.empty()) sizes.push_back(use.bytes);
  }
  return sizes;
}

/// The size up to which values may be left alone, because together they are at most a sixteenth of
/// all. In a long recurrence, small values are the bulk.
size_t negligible_bytes(const std::vector<size_t>& sizes) {
  const auto total_up_to = [&](size_t most) {
    uint64_t total = 0;
    for (const size_t size : sizes) total += size <= most ? size : 0;
    return total;
  };
  size_t bytes = kSmallBytes;
  while (bytes > kTinyBytes && total_up_to(bytes) > total_up_to(SIZE_MAX) / 16) bytes /= 2;
  return bytes;
}

/// The first that fits, or else the smallest. Holes make an arena larger than what is alive in it,
/// so the limits tried are the rungs of a ladder. They do not depend on `most_bytes`: the size that
/// one search names as the smallest, the next finds again.
Placed place_within(const Schedule& schedule, std::span<const StepCost> costs, size_t most_bytes,
                    const AssemblyOptions& options) {
  const Recomputer recomputer(schedule, costs, options.cancellation);
  options.cancellation.check();
  std::optional<Sequence> cheap = recomputer.within(SIZE_MAX, kSmallBytes);
  options.cancellation.check();
  Placed best(schedule, cheap ? std::move(*cheap) : plain_sequence(schedule), costs, kSmallBytes);
  if (options.is_lean) most_bytes = std::max(kSmallArena, best.arena.bytes / kLeanShare);
  if (best.arena.bytes <= most_bytes) return best;

  const std::vector<size_t> sizes = value_sizes(recomputer);
  const size_t small_bytes = negligible_bytes(sizes);
  size_t largest = 64;
  for (const size_t size : sizes) largest = std::max(largest, size);
  std::vector<size_t> limits;
  for (size_t limit = best.arena.bytes; limit > largest; limit -= limit / 12)
    limits.push_back(limit);
  std::ranges::rotate(
      limits, std::ranges::find_if(limits, [&](size_t rung) { return rung <= most_bytes; }));
  for (const size_t limit : limits) {
    std::optional<Sequence> repeated = recomputer.within(limit, small_bytes);
    if (!repeated) continue;
    Placed candidate(schedule, std::move(*repeated), costs, small_bytes);
    if (candidate.arena.bytes < best.arena.bytes) best = std::move(candidate);
    if (best.arena.bytes <= most_bytes) break;
  }
  return best;
}

/// A step for each task, which has no addresses yet.
std::vector<Step> bind_kernels(Schedule& schedule, const AssemblyOptions& options) {
  std::vector<Step> steps;
  steps.reserve(schedule.tasks.size());
  LoopKernels loops;
  for (Task& task : schedule.tasks) {
    options.cancellation.check();
    task.precision = options.precision;
    task.keeps_outliers = options.keeps_outliers;
    steps.push_back(bind_kernel(task, options.threads, loops));
  }
  return steps;
}

}  // namespace

Plan assemble(const Computation& computation, const AssemblyOptions& options) {
  Schedule schedule = make_schedule(computation, options.optimize);
  if (options.optimize) {
    if constexpr (kernels::kHasConvolution) join_norms(schedule, options.threads);
    if constexpr (kJoinsUpdates) join_updates(schedule, options.threads);
  }
  const std::vector<Step> steps = bind_kernels(schedule, options);
  std::vector<StepCost> costs;
  size_t own_bytes = 0;
  for (const Step& step : steps) {
    const size_t scratch_bytes = step.kernel ? step.kernel->scratch_bytes() : 0;
    costs.push_back({step.routine ? step.routine->scratch_bytes() : scratch_bytes, step.flops});
    const size_t table_bytes = step.kernel ? step.kernel->table_bytes() : 0;
    own_bytes += std::max(kStepBytes, kStepBytes / 2 + table_bytes);
    if (step.routine) own_bytes += step.routine->own_bytes();
  }

  const size_t arena_limit = options.memory_limit - std::min(own_bytes, options.memory_limit);
  const Placed placed = options.optimize
                            ? place_within(schedule, costs, arena_limit, options)
                            : Placed(schedule, plain_sequence(schedule), costs, kSmallBytes);
  const Sequence& sequence = placed.sequence;
  Plan plan{.first_commit_step = sequence.first_commit,
            .arena_bytes = placed.arena.bytes,
            .own_bytes = own_bytes};
  plan.steps.reserve(sequence.turns.size());
  std::vector<size_t> saving_steps;
  for (size_t turn = 0; turn < sequence.turns.size(); ++turn) {
    options.cancellation.check();
    const Task& task = schedule.tasks[sequence.turns[turn].task];
    Step step = steps[sequence.turns[turn].task];
    placed.give_addresses(step, schedule, turn);
    step.scratch_offset = placed.arena.scratch_offsets[turn];
    if (task.role == Task::Role::saves) saving_steps.push_back(plan.steps.size());
    if (task.role == Task::Role::undoes) {
      plan.undoing.push_back({saving_steps.back(), std::move(step)});
      saving_steps.pop_back();
      --plan.first_commit_step;
    } else {
      plan.steps.push_back(std::move(step));
    }
  }
  const auto address = [&](const Access& access) {
    return placed.address(schedule, access, access.buffer);
  };
  for (const Value output : computation.outputs) {
    plan.outputs.push_back(
        {output.type(), output.size() > 0 ? address(access_of(output)) : Address()});
  }
  for (const BufferUse& use : schedule.buffers) {
    if (use.source == nullptr || use.source->primitive != Primitive::constant) continue;
    plan.constants.push_back(std::make_shared<core::Tensor>(use.source->get<Constant>().tensor));
  }
  return plan;
}

}  // namespace penlight::plan
