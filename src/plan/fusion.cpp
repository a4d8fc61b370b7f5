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

/// A loop that uses its rows' totals holds a few whole rows in scratch memory. Short rows would
/// slow down the work that joins them, and threads need several rows.
constexpr int64_t kShortestRow = 8;
constexpr int64_t kLongestRow = int64_t{1} << 16;
constexpr int64_t kFewestRows = 4;

bool suits_rows(int64_t row, int64_t size) {
  if (row == 0 || size <= kSmallLoop) return row != 0;
  return row >= kShortestRow && row <= kLongestRow && size >= kFewestRows * row;
}

void add_read(Task& loop, Access read) {
  if (std::ranges::find(loop.reads, read) == loop.reads.end())
    loop.reads.push_back(std::move(read));
}

/// The store whose elements `loop` has in a register when `read` asks for them; null if none.
const Store* forwarder(const Task& loop, const Access& read) {
  for (const Store& store : loop.stores) {
    if (store.target != read) continue;
    if (store.source.id() == read.buffer || suits_rows(store.reduced_row(), read.size())) {
      return &store;
    }
  }
  return nullptr;
}

bool depends_on(const Task& later, const Task& earlier) {
  return std::ranges::any_of(later.reads,
                             [&](const Access& read) { return earlier.writes(read.buffer); });
}

bool must_follow(const Task& later, const Task& earlier) {
  return std::ranges::any_of(later.reads, [&](const Access& read) {
    return earlier.writes(read.buffer) && forwarder(earlier, read) == nullptr;
  });
}

bool shares_large_read(const Task& a, const Task& b) {
  return std::ranges::any_of(a.reads, [&](const Access& read) {
    return std::ranges::count(read.strides, 0) == 0 && std::ranges::count(b.reads, read) > 0;
  });
}

/// Whether the reductions that are carried to the end of the loop all go along the same axes.
bool reductions_agree(const Task& a, const Task& b, int64_t row) {
  const Store* first = nullptr;
  for (const Task* loop : {&a, &b}) {
    for (const Store& store : loop->stores) {
      if (store.reduction == Reduction::none || (row != 0 && store.reduced_row() == row)) continue;
      if (first == nullptr) first = &store;
      if (!store.target.same_walk(first->target)) return false;
    }
  }
  return true;
}

/// A loop over one value for each row, as a loop over the rows' elements.
Task spread_over_rows(Task loop, int64_t row) {
  for (Access& read : loop.reads) read = read.repeated(row);
  for (Store& store : loop.stores) store.target = store.target.repeated(row);
  for (int64_t& cut : loop.cuts) cut *= row;
  if (loop.cuts[0] != row) loop.cuts.insert(loop.cuts.begin(), row);
  loop.row = row;
  return loop;
}

/// Makes `later` do the work of both, if one loop can; `earlier` is then spent. Most tries fail, so
/// nothing is copied before the last test.
bool merge(Task& later, Task& earlier) {
  size_t operands = earlier.reads.size() + earlier.stores.size() + later.stores.size();
  if (operands > kMaxOperands || later.cuts.back() != earlier.cuts.back() ||
      (later.row != 0 && earlier.row != 0 && later.row != earlier.row)) {
    return false;
  }
  int64_t row = std::max(later.row, earlier.row);
  for (const Access& read : later.reads) {
    const Store* store = forwarder(earlier, read);
    if (store == nullptr) {
      if (std::ranges::find(earlier.reads, read) == earlier.reads.end()) ++operands;
    } else if (store->reduction != Reduction::none) {
      if (row != 0 && row != store->reduced_row()) return false;
      row = store->reduced_row();
    }
  }
  if (operands > kMaxOperands || !reductions_agree(earlier, later, row)) return false;
  std::optional<Cuts> cuts = merge_cuts(later.cuts, earlier.cuts);
  if (!cuts || (row != 0 && row != cuts->front())) return false;

  for (Access& read : later.reads) {
    if (forwarder(earlier, read) == nullptr) add_read(earlier, std::move(read));
  }
  for (Store& store : later.stores) earlier.stores.push_back(std::move(store));
  later = std::move(earlier);
  later.cuts = std::move(*cuts);
  later.row = row;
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

  if (fuse_ && computes && !is_random(store.source) && join_rows(loop)) return;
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

bool Fuser::is_random(Value map) const {
  return map.is(Function::random) || std::ranges::any_of(map.node().operands, [&](Value operand) {
           return inlined_[base_of(operand).id()] && is_random(base_of(operand));
         });
}

/// Puts work on the totals of rows, such as the reciprocal of a norm, into the loop that finds
/// them.
bool Fuser::join_rows(const Task& loop) {
  const int64_t size = loop.cuts.back();
  for (size_t index = open_.size(); index-- > 0;) {
    const int64_t row = open_[index].cuts[0];
    if (row == 1 || open_[index].cuts.back() != size * row || !depends_on(loop, open_[index])) {
      continue;
    }
    Task joined = spread_over_rows(loop, row);
    if (must_follow(joined, open_[index]) || !merge(joined, open_[index])) continue;
    open_.erase(open_.begin() + static_cast<ptrdiff_t>(index));
    for (size_t other = open_.size(); other-- > 0;) {
      if (depends_on(loop, open_[other])) close(other);
    }
    open_.push_back(std::move(joined));
    return true;
  }
  return false;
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
