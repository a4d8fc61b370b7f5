#include "plan/iteration.h"

#include <cstring>
#include <utility>

#include "core/buffer.h"
#include "graph/iteration.h"
#include "plan/compile.h"

namespace penlight::plan {

using namespace graph;

namespace {

/// The body's slots are its inputs and then its results. Scratch memory holds their pointers, the
/// position, a second home for each carry, and the body's arena.
class IterationRoutine final : public Routine {
 public:
  IterationRoutine(const Task& task, int threads) {
    const Node& node = *task.node;
    const IterationBody& body = *node.get<Body>();
    carries_ = body.carries;
    sequences_ = body.sequences;
    steps_ = body.steps;
    backwards_ = body.backwards;
    position_slot_ = node.operands.size();

    Computation computation = {.guards = body.guards};
    for (const Value x : body.inputs) bytes_.push_back(byte_count(x.dtype(), x.shape()));
    for (const Value y : std::span(body.results).first(node.results.size())) {
      computation.assignments.push_back({bytes_.size(), y, /*deferred=*/false});
      bytes_.push_back(byte_count(y.dtype(), y.shape()));
    }
    ThreadPool pool(threads);
    plan_ = compile(computation, pool,
                    {.keeps_outliers = task.keeps_outliers,
                     .cancellation = node.graph->cancellation,
                     .precision = task.precision});

    const auto take = [&](size_t bytes) {
      const auto lines = static_cast<size_t>(round_up(static_cast<int64_t>(bytes), kAlignment));
      return std::exchange(scratch_bytes_, scratch_bytes_ + lines);
    };
    take(bytes_.size() * sizeof(void*));
    position_offset_ = take(sizeof(int64_t));
    for (size_t i = 0; i < carries_; ++i) home_offsets_.push_back(take(bytes_[i]));
    arena_offset_ = take(plan_.arena_bytes);
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }
  size_t own_bytes() const override { return plan_.own_bytes + plan_.folded_bytes; }

  void run(const Step& step, const Memory& memory, ThreadPool& pool,
           Cancellation cancellation) const override {
    std::byte* const scratch = memory.arena + step.scratch_offset;
    const std::span slots(reinterpret_cast<void**>(scratch), bytes_.size());
    const size_t first_result = position_slot_ + 1;
    const auto operand = [&](size_t slot) {
      return step.operands[slot < position_slot_ ? slot : slot - 1].in(memory);
    };
    for (size_t i = 0; i < position_slot_; ++i) slots[i] = operand(i);
    auto* const position = reinterpret_cast<int64_t*>(scratch + position_offset_);
    slots[position_slot_] = position;

    const auto goes_on = [&](int64_t done) {
      return steps_ == IterationBody::kOpenEnded ? *static_cast<uint8_t*>(slots[0]) != 0
                                                 : done < steps_;
    };
    for (int64_t done = 0; goes_on(done); ++done) {
      *position = backwards_ ? steps_ - 1 - done : done;
      const auto move_on = [&](size_t slot) {
        slots[slot] = operand(slot) + static_cast<size_t>(*position) * bytes_[slot];
      };
      for (size_t i = carries_; i < carries_ + sequences_; ++i) move_on(i);
      for (size_t i = first_result + carries_; i < slots.size(); ++i) move_on(i);
      // A carry goes back and forth between its result and its second home.
      for (size_t i = 0; i < carries_; ++i) {
        slots[first_result + i] =
            done % 2 == 0 ? operand(first_result + i) : scratch + home_offsets_[i];
      }
      for (const Step& inner : plan_.steps) {
        inner.run({scratch + arena_offset_, slots}, pool, cancellation);
        cancellation.check();
      }
      for (size_t i = 0; i < carries_; ++i) slots[i] = slots[first_result + i];
    }
    for (size_t i = 0; i < carries_; ++i)
      std::memmove(operand(first_result + i), slots[i], bytes_[i]);
  }

 private:
  Plan plan_;
  size_t carries_;
  size_t sequences_;
  int64_t steps_;
  bool backwards_;
  size_t position_slot_;
  /// Of what each slot holds in one step.
  std::vector<size_t> bytes_;
  size_t position_offset_;
  std::vector<size_t> home_offsets_;
  size_t arena_offset_;
  size_t scratch_bytes_ = 0;
};

}  // namespace

std::shared_ptr<const Routine> bind_iteration(const Task& task, int threads) {
  return std::make_shared<IterationRoutine>(task, threads);
}

}  // namespace penlight::plan
