#include "plan/recompute.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

namespace penlight::plan {
namespace {

/// A value has left the caches once this many bytes have been written after it.
constexpr size_t kCacheBytes = size_t{8} << 20;
/// Arithmetic that takes as long as moving a byte.
constexpr double kFlopsPerByte = 16;
/// Limits on the tasks for each one of the original, and on the nesting of repeats.
constexpr size_t kMaxGrowth = 6;
constexpr int kMaxDepth = 600;
/// These two keep the time to plan near linear. A price follows at most so many reads and writes,
/// and a buffer is dropped without a look at the others if its price has risen by at most so much.
constexpr int kMaxSearch = 1024;
constexpr double kPriceTolerance = 1.03;

struct GivingUp {};

/// Runs through the schedule as a run would, and keeps account of what is in memory.
class Rehearsal {
 public:
  Rehearsal(const Recomputer& shared, size_t limit, size_t small_bytes)
      : shared_(shared),
        source_(shared.schedule),
        lifetimes_(shared.lifetimes),
        limit_(limit),
        small_bytes_(small_bytes),
        states_(lifetimes_.size()) {}

  Sequence run() && {
    for (; now_ < source_.tasks.size(); ++now_) {
      if (now_ == source_.first_commit) result_.first_commit = result_.turns.size();
      const Task& task = source_.tasks[now_];
      perform(now_, std::nullopt, 0);
      for (const Access& read : task.reads) drop_if_idle(read.buffer);
      for (const Store& store : task.stores) drop_if_idle(store.target.buffer);
    }
    if (now_ == source_.first_commit) result_.first_commit = result_.turns.size();
    return std::move(result_);
  }

 private:
  static constexpr double kNotOffered = -1;

  struct State {
    /// If the buffer is in memory, its name in the result.
    std::optional<BufferId> copy;
    /// As it stands in `offers_`.
    double price = kNotOffered;
    /// The last search that came by.
    uint32_t mark = 0;
    int pins = 0;
  };

  /// A price, and the buffer.
  using Offer = std::pair<double, BufferId>;

  size_t bytes_of(BufferId buffer) const { return source_.buffers[buffer].bytes; }
  bool in_arena(BufferId buffer) const { return source_.buffers[buffer].in_arena(); }
  bool is_small(BufferId buffer) const { return bytes_of(buffer) <= small_bytes_; }
  bool is_kept_until(BufferId buffer, size_t task) const {
    if (!in_arena(buffer)) return true;
    return states_[buffer].copy && (is_small(buffer) || lifetimes_[buffer].is_used_from(task));
  }
  bool is_present(BufferId buffer) const { return !in_arena(buffer) || states_[buffer].copy; }
  bool can_drop(BufferId buffer) const {
    return states_[buffer].copy && lifetimes_[buffer].repeatable && !is_small(buffer);
  }
  BufferId name_of(BufferId buffer) const { return states_[buffer].copy.value_or(buffer); }

  BufferId new_copy(BufferId buffer) {
    result_.copy_bytes.push_back(bytes_of(buffer));
    return source_.buffers.size() + result_.copy_bytes.size() - 1;
  }

  /// A small value, such as a mean, is never dropped and never counted: the arena keeps it only for
  /// as long as a task or a repeat reads it.
  void hold(BufferId buffer, BufferId copy) {
    if (!is_small(buffer)) {
      make_room(bytes_of(buffer));
      held_bytes_ += bytes_of(buffer);
    }
    states_[buffer].copy = copy;
  }

  void drop(BufferId buffer) {
    if (is_small(buffer)) return;
    states_[buffer].copy.reset();
    states_[buffer].price = kNotOffered;
    held_bytes_ -= bytes_of(buffer);
  }

  void offer(BufferId buffer, double price) {
    if (std::exchange(states_[buffer].price, price) != price) offers_.emplace(price, buffer);
  }

  /// A use moves the next one further off, so the price may have fallen to anything.
  void unpin(BufferId buffer) {
    if (--states_[buffer].pins == 0 && limit_ != SIZE_MAX && can_drop(buffer)) offer(buffer, 0);
  }

  /// Where a task's stores to the buffer go. What a repeat writes on the side is kept if it is
  /// missing and complete, and otherwise goes to memory that lasts only for that task.
  BufferId target_for(BufferId buffer, std::optional<BufferId> restored, size_t& passing_bytes) {
    const bool is_aside = restored && restored != buffer;
    if (is_aside && (is_present(buffer) || lifetimes_[buffer].writers.size() > 1)) {
      passing_bytes += bytes_of(buffer);
      return new_copy(buffer);
    }
    if (!is_present(buffer)) hold(buffer, restored ? new_copy(buffer) : buffer);
    return name_of(buffer);
  }

  /// Adds the task to the result: for the first time, or again for the sake of `restored`.
  void perform(size_t index, std::optional<BufferId> restored, int depth) {
    shared_.cancellation.check();
    if (depth > kMaxDepth || result_.turns.size() > kMaxGrowth * source_.tasks.size()) {
      throw GivingUp();
    }
    const Task& task = source_.tasks[index];
    // What is present is pinned first, or restoring one operand could drop another.
    for (const Access& read : task.reads) ++states_[read.buffer].pins;
    for (const Access& read : task.reads) {
      if (!is_present(read.buffer)) restore(read.buffer, depth + 1);
    }
    result_.turns.push_back({index, result_.operands.size()});
    for (const Access& read : task.reads) result_.operands.push_back(name_of(read.buffer));

    size_t passing_bytes = shared_.costs[index].scratch_bytes;
    const size_t first_target = result_.operands.size();
    for (size_t own = 0; own < task.stores.size(); ++own) {
      const BufferId buffer = task.stores[own].target.buffer;
      ++states_[buffer].pins;
      // Several stores may fill one buffer, as the parts of a concatenation do.
      size_t first = 0;
      while (task.stores[first].target.buffer != buffer) ++first;
      const BufferId target = first < own ? result_.operands[first_target + first]
                                          : target_for(buffer, restored, passing_bytes);
      result_.operands.push_back(target);
    }
    make_room(passing_bytes);
    for (const Access& read : task.reads) unpin(read.buffer);
    for (const Store& store : task.stores) unpin(store.target.buffer);
  }

  /// What was restored only as a means stays until there is no room, as it may serve again.
  void restore(BufferId buffer, int depth) {
    for (const size_t writer : lifetimes_[buffer].writers) perform(writer, buffer, depth);
  }

  void drop_if_idle(BufferId buffer) {
    const Lifetime& lifetime = lifetimes_[buffer];
    const BufferUse& use = source_.buffers[buffer];
    // A pinned value stays even when no task reads it, for a repeat may.
    if (!states_[buffer].copy || use.is_output || use.is_pinned || lifetime.writers.back() > now_)
      return;
    if (!lifetime.is_used_from(now_ + 1) || is_free_to_restore(buffer)) drop(buffer);
  }

  bool is_free_to_restore(BufferId buffer) const {
    if (!can_drop(buffer)) return false;
    const size_t next = lifetimes_[buffer].next_use(now_ + 1);
    return shared_.written_before[next] - shared_.written_before[now_] >= kCacheBytes &&
           is_cheap_to_restore(buffer, next, /*through_loop=*/true);
  }

  /// Whether one task gives it in little more than the time to read and write it. A product may
  /// start from what one such loop restores.
  bool is_cheap_to_restore(BufferId buffer, size_t task, bool through_loop) const {
    const Lifetime& lifetime = lifetimes_[buffer];
    if (!lifetime.repeatable || lifetime.writers.size() > 1 ||
        shared_.times[lifetime.writers[0]] > 2.25 * static_cast<double>(bytes_of(buffer))) {
      return false;
    }
    const Task& writer = source_.tasks[lifetime.writers[0]];
    const bool is_product = through_loop && shared_.costs[lifetime.writers[0]].flops > 0;
    return (writer.is_loop() || is_product) &&
           std::ranges::all_of(writer.reads, [&](const Access& read) {
             return is_kept_until(read.buffer, task) ||
                    (is_product && is_cheap_to_restore(read.buffer, task, false));
           });
  }

  /// The time to restore the buffer for `task`, with all else that would then be missing, and to
  /// restore what was dropped in the hope of finding this one.
  double time_to_restore(BufferId buffer, size_t task) {
    double time = 0;
    int effort = 0;
    const auto visit = [&](BufferId other) {
      if (std::exchange(states_[other].mark, mark_) != mark_) reached_.push_back(other);
    };
    ++mark_;
    reached_.clear();
    visit(buffer);
    // The nearest come first, since the search may be cut short.
    for (size_t next = 0; next < reached_.size() && effort < kMaxSearch; ++next) {
      const Lifetime& lifetime = lifetimes_[reached_[next]];
      for (const size_t writer : lifetime.writers) {
        time += shared_.times[writer];
        if (++effort > kMaxSearch) continue;
        for (const Access& read : source_.tasks[writer].reads) {
          if (!is_kept_until(read.buffer, task)) visit(read.buffer);
        }
      }
      for (const size_t reader : lifetime.readers) {
        if (reader >= now_ || ++effort > kMaxSearch) break;
        for (const Store& store : source_.tasks[reader].stores) {
          if (!is_present(store.target.buffer)) visit(store.target.buffer);
        }
      }
    }
    return time;
  }

  /// The time that dropping the buffer costs for each byte and task that it frees.
  double price_of(BufferId buffer) {
    const size_t next = lifetimes_[buffer].next_use(now_);
    if (next == SIZE_MAX) return 0;
    return time_to_restore(buffer, next) /
           (static_cast<double>(bytes_of(buffer)) * static_cast<double>(next - now_ + 1));
  }

  /// Drops the cheapest buffers. Between a buffer's uses its price mostly rises, as the next use
  /// nears and its neighbours go, so only the lowest offer has to be brought up to date.
  void make_room(size_t bytes) {
    while (held_bytes_ + bytes > limit_) {
      shared_.cancellation.check();
      if (offers_.empty()) throw GivingUp();
      const auto [offered, buffer] = offers_.top();
      offers_.pop();
      State& state = states_[buffer];
      if (state.price != offered) continue;
      state.price = kNotOffered;
      // The task that is using it, or that has yet to complete it, will offer it again.
      if (state.pins > 0 || lifetimes_[buffer].writers.back() >= now_) continue;
      const double price = price_of(buffer);
      if (price <= offered * kPriceTolerance) {
        drop(buffer);
      } else {
        offer(buffer, price);
      }
    }
  }

  const Recomputer& shared_;
  const Schedule& source_;
  const std::vector<Lifetime>& lifetimes_;
  size_t limit_;
  size_t small_bytes_;
  std::vector<State> states_;  // for each buffer
  /// The buffers that could be dropped, cheapest first, and offers that have been overtaken.
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers_;
  /// Of the latest search.
  std::vector<BufferId> reached_;
  uint32_t mark_ = 0;
  size_t held_bytes_ = 0;
  size_t now_ = 0;
  Sequence result_;
};

}  // namespace

Recomputer::Recomputer(const Schedule& planned, std::span<const StepCost> task_costs,
                       Cancellation stop)
    : schedule(planned), costs(task_costs), cancellation(stop), lifetimes(find_lifetimes(planned)) {
  const auto bytes_of = [&](const Access& access) {
    return std::min(schedule.buffers[access.buffer].bytes,
                    static_cast<size_t>(access.size()) * element_size(access.dtype));
  };
  for (const Task& task : schedule.tasks) {
    size_t written = 0;
    size_t read = 0;
    for (const Store& store : task.stores) written += bytes_of(store.target);
    for (const Access& access : task.reads) read += bytes_of(access);
    written_before.push_back(written_before.back() + written);
    times.push_back(static_cast<double>(read + written) +
                    static_cast<double>(costs[times.size()].flops) / kFlopsPerByte);
  }
}

std::optional<Sequence> Recomputer::within(size_t limit, size_t small_bytes) const try {
  return Rehearsal(*this, limit, small_bytes).run();
} catch (const GivingUp&) {
  return std::nullopt;
}

}  // namespace penlight::plan
