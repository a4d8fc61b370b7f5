#include "plan/assemble.h"

#include "plan/arena.h"
#include "plan/bind.h"
#include "plan/inlining.h"
#include "plan/schedule.h"

namespace penlight::plan {

using namespace graph;

namespace {

Address address_of(const Access& access, const Schedule& schedule, const ArenaLayout& arena) {
  const BufferUse& use = schedule.buffers[access.buffer];
  const size_t offset = static_cast<size_t>(access.offset) * element_size(access.dtype);
  if (use.in_arena()) return {.offset = arena.offsets[access.buffer] + offset};
  if (use.slot || use.source->primitive == Primitive::input) {
    const size_t slot = use.slot ? *use.slot : use.source->get<Slot>().index;
    return {.space = Address::Space::slot, .slot = slot, .offset = offset};
  }
  return {.space = Address::Space::constant,
          .constant = use.source->get<Constant>().tensor.buffer().data(),
          .offset = offset};
}

}  // namespace

Plan assemble(const Computation& computation, int threads, bool fuse) {
  const Schedule schedule = make_schedule(computation, fuse);
  Plan plan{.first_commit_step = schedule.first_commit};
  std::vector<size_t> scratch_bytes;
  for (const Task& task : schedule.tasks) {
    const Step& step = plan.steps.emplace_back(bind_kernel(task, threads));
    scratch_bytes.push_back(step.kernel ? step.kernel->scratch_bytes() : 0);
  }

  const ArenaLayout arena = lay_out_arena(schedule, scratch_bytes);
  plan.arena_bytes = arena.bytes;
  const auto address = [&](const Access& access) { return address_of(access, schedule, arena); };
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    Step& step = plan.steps[index];
    const Task& task = schedule.tasks[index];
    for (const Access& read : task.reads) step.operands.push_back(address(read));
    for (const Store& store : task.stores) step.operands.push_back(address(store.target));
    step.scratch_offset = arena.scratch_offsets[index];
  }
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
