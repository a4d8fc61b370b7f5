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

void run_kernel(const Step& step, const Memory& memory, size_t scratch_offset, ThreadPool& pool,
                Cancellation cancellation) {
  std::array<void*, kMaxOperands> pointers;
  for (size_t i = 0; i < step.operands.size(); ++i) pointers[i] = step.operands[i].in(memory);
  step.kernel->run({pointers.data(), memory.arena + scratch_offset, pool, cancellation});
}

}  // namespace

size_t Step::scratch_bytes(int threads) const {
  return kernel ? kernel->scratch_bytes() : member_scratch_bytes * static_cast<size_t>(threads);
}

void Step::run(const Memory& memory, ThreadPool& pool, Cancellation cancellation) const {
  if (kernel) return run_kernel(*this, memory, scratch_offset, pool, cancellation);
  if (members.empty()) {
    const auto* values = reinterpret_cast<const int64_t*>(operands[0].in(memory));
    return check_bounds({values, static_cast<size_t>(checked_count)}, bounds);
  }
  ThreadPool alone(1);
  pool.for_each(std::ssize(members), [&](int64_t index, int worker) {
    const size_t own = scratch_offset + member_scratch_bytes * static_cast<size_t>(worker);
    run_kernel(members[static_cast<size_t>(index)], memory, own, alone, cancellation);
  });
}

void Plan::undo(size_t finished_steps, const Memory& memory, ThreadPool& pool) const {
  for (const auto& [saving_step, step] : undoing) {
    if (saving_step < finished_steps) step.run(memory, pool);
  }
}

}  // namespace penlight::plan
