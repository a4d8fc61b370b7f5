#include "plan/fusion.h"

#include <algorithm>

#include "plan/inlining.h"
#include "plan/plan.h"

namespace penlight::plan {

using namespace graph;

namespace {

/// Keeps the time to plan linear in the size of the graph.
constexpr size_t kMaxOpenLoops = 8;
/// Up to this many elements, a step's fixed cost matters, and unrelated loops are worth merging.
constexpr int64_t kSmallLoop = 2048;

void add_read(Task& loop, const Access& read) {
  if (std::ranges::find(loop.reads, read) == loop.reads.end()) loop.reads.push_back(read);
}

/// Whether `loop` has in a register each element that `read` asks for, at the time it asks.
bool can_forward(const Task& loop, const Access& read) {
  return std::ranges::any_of(loop.stores, [&](const Store& store) {
    return store.target == read && store.source.id() == read.buffer;
  });
}

bool depends_on(const Task& later, const Task& earlier) {
  return std::ranges::any_of(later.reads,
                             [&](const Access& read) { return earlier.writes(read.buffer); });
}

bool must_follow(const Task& later, const Task& earlier) {
  return std::ranges::any_of(later.reads, [&](const Access& read) {
    return earlier.writes(read.buffer) && !can_forward(earlier, read);
  });
}

bool shares_large_read(const Task& a, const Task& b) {
  return std::ranges::any_of(a.reads, [&](const Access& read) {
    return std::ranges::count(read.strides, 0) == 0 && std::ranges::count(b.reads, read) > 0;
  });
}

const Store* first_reduction(const Task& loop) {
  for (const Store& store : loop.stores) {
    if (store.reduction != Reduction::none) return &store;
  }
  return nullptr;
}

/// Makes `later` do the work of both, if one loop can.
bool merge(Task& later, const Task& earlier) {
  const std::optional<Cuts> cuts = merge_cuts(later.cuts, earlier.cuts);
  const Store* own = first_reduction(later);
  const Store* other = first_reduction(earlier);
  if (!cuts || (own && other && !own->target.same_walk(other->target))) return false;

  Task both = earlier;
  both.cuts = *cuts;
  for (const Access& read : later.reads) {
    if (!earlier.writes(read.buffer)) add_read(both, read);
  }
  both.stores.insert(both.stores.end(), later.stores.begin(), later.stores.end());
  if (both.reads.size() + both.stores.size() > kMaxOperands) return false;
  later = std::move(both);
  return true;
}

}  // namespace

void Fuser::add_reads(Value operand, Task& loop) const {
  const Value base = base_of(operand);
  if (inlined_[base.id()]) {
    for (const Value inner : base.node().operands) add_reads(inner, loop);
  } else if (!base.is(Primitive::scalar)) {
    add_read(loop, access_of(operand));
  }
}

void Fuser::add_store(const Store& store, bool computes) {
  Task loop{.cuts = store.target.cuts, .stores = {store}};
  for (const Value operand : computes ? store.source.node().operands : Values{store.source}) {
    add_reads(operand, loop);
  }
  for (const Access& read : loop.reads) {
    const std::optional<Cuts> cuts = merge_cuts(loop.cuts, read.cuts);
    if (!cuts) fail(ErrorCode::internal, "an inlined map does not fit its user's loop");
    loop.cuts = *cuts;
  }

  for (size_t index = open_.size(); index-- > 0;) {
    if (!fuse_ || must_follow(loop, open_[index])) close(index);
  }
  for (size_t index = open_.size(); index-- > 0;) {
    const bool needed = depends_on(loop, open_[index]);
    const bool wanted = loop.cuts.back() <= kSmallLoop || shares_large_read(loop, open_[index]);
    if ((needed || wanted) && merge(loop, open_[index])) {
      open_.erase(open_.begin() + static_cast<ptrdiff_t>(index));
    } else if (needed) {
      close(index);
    }
  }
  if (open_.size() == kMaxOpenLoops) close(0);
  open_.push_back(std::move(loop));
}

void Fuser::add_kernel(Task task) {
  close_all();
  tasks_.push_back(std::move(task));
}

void Fuser::close(size_t index) {
  tasks_.push_back(std::move(open_[index]));
  open_.erase(open_.begin() + static_cast<ptrdiff_t>(index));
}

void Fuser::close_all() {
  while (!open_.empty()) close(0);
}

}  // namespace penlight::plan
