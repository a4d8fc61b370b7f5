#include "plan/plan.h"

#include <array>

namespace penlight::plan {
namespace {

void check_bounds(std::span<const int64_t> values, const graph::Bounds& bounds) {
  for (const int64_t value : values) {
    if (value >= bounds.lowest && value <= bounds.highest) continue;
    std::string message = bounds.message;
    if (const size_t mark = message.find("{}"); mark != std::string::npos) {
      message.replace(mark, 2, text(value));
    }
    throw OutOfBounds(bounds.code, std::move(message), value);
  }
}

}  // namespace

void Step::run(const Memory& memory, ThreadPool& pool, Cancellation cancellation) const {
  if (routine) return routine->run(*this, memory, pool, cancellation);
  if (!kernel) {
    const auto* values = reinterpret_cast<const int64_t*>(operands[0].in(memory));
    return check_bounds({values, static_cast<size_t>(checked_count)}, bounds);
  }
  std::array<void*, kMaxOperands> pointers;
  for (size_t i = 0; i < operands.size(); ++i) pointers[i] = operands[i].in(memory);
  kernel->run({pointers.data(), memory.arena + scratch_offset, pool, cancellation});
}

void Plan::undo(size_t finished_steps, const Memory& memory, ThreadPool& pool) const {
  for (const auto& [saving_step, step] : undoing) {
    if (saving_step < finished_steps) step.run(memory, pool);
  }
}

}  // namespace penlight::plan
