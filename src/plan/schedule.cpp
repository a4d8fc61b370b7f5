#include "plan/schedule.h"

#include <algorithm>

#include "graph/views.h"
#include "plan/assignments.h"
#include "plan/epilogue.h"
#include "plan/fusion.h"
#include "plan/in_place.h"
#include "plan/inlining.h"

namespace penlight::plan {

using namespace graph;

namespace {

using Nodes = std::vector<const Node*>;

/// For each value, whether it is computed before the commit.
std::vector<bool> find_early(const Computation& computation, const Nodes& nodes, size_t count) {
  std::vector<bool> early(count);
  for (const Value output : computation.outputs) early[output.id()] = true;
  for (const Assignment& assignment : computation.assignments) {
    if (!assignment.deferred) early[assignment.value.id()] = true;
  }
  for (size_t index = nodes.size(); index-- > 0;) {
    const Node& node = *nodes[index];
    // A late reduction would keep its large operand alive to the end.
    if (node.primitive != Primitive::map && node.primitive != Primitive::strided) {
      std::fill_n(early.begin() + static_cast<ptrdiff_t>(node.id), node.results.size(), true);
    }
    if (!early[node.id]) continue;
    for (const Value operand : node.operands) early[operand.id()] = true;
  }
  return early;
}

/// A reduction within rows is usually followed by more work on those rows, and stays beside that.
bool is_final_reduction(const Node& node) {
  return node.primitive == Primitive::reduce && reduction_target(node).strides != Strides{0, 1};
}

/// Moves each such reduction up to the last value that it reads. It finds that value in the cache,
/// and shares a loop with the other reductions of it.
Nodes with_early_reductions(Nodes nodes, const std::vector<bool>& inlined) {
  std::vector<size_t> place(inlined.size());
  for (const Node* node : nodes) {
    const bool floats = is_final_reduction(*node) || inlined[node->id] ||
                        node->primitive == Primitive::strided || node->operands.empty();
    place[node->id] = floats ? 0 : node->id;
    for (const Value operand : node->operands) {
      place[node->id] = std::max(place[node->id], place[operand.node().id]);
    }
  }
  std::ranges::sort(nodes, {},
                    [&](const Node* node) { return std::pair(place[node->id], node->id); });
  return nodes;
}

std::vector<BufferUse> describe_buffers(const Computation& computation, const Nodes& nodes,
                                        size_t count) {
  std::vector<BufferUse> buffers(count);
  for (const Node* node : nodes) {
    if (is_view(*node)) continue;
    for (size_t index = 0; index < node->results.size(); ++index) {
      const auto& [dtype, shape] = node->results[index];
      buffers[node->id + index] = {byte_count(dtype, shape),
                                   node->operands.empty() ? node : nullptr};
    }
  }
  for (const Value output : computation.outputs) buffers[base_of(output).id()].is_output = true;
  return buffers;
}

/// What a kernel reads. It takes encoded weights as they are stored.
Values kernel_inputs(const Node& node) {
  Values inputs;
  for (const Value operand : node.operands) {
    const Value base = base_of(operand);
    const Values& stored = base.is(Primitive::encoded) ? base.node().operands : Values{operand};
    inputs.insert(inputs.end(), stored.begin(), stored.end());
  }
  return inputs;
}

void add_finished_product(const FinishedProduct& finished, Value result, Fuser& fuser) {
  Task task{
      .node = finished.product, .epilogue = finished.epilogue, .stores = {{{}, access_of(result)}}};
  for (const Value input : kernel_inputs(*finished.product)) task.reads.push_back(access_of(input));
  for (const Value operand : finished.operands) task.reads.push_back(access_of(operand));
  fuser.add_kernel(std::move(task));
}

void add_kernel(const Node& node, Fuser& fuser) {
  Task task{.node = &node};
  Values operands = kernel_inputs(node);
  if (node.primitive == Primitive::scatter) {
    fuser.add_store({operands[0], access_of(node.result())});
    operands = {operands[2], operands[1]};
  }
  for (const Value operand : operands) task.reads.push_back(access_of(operand));
  for (size_t index = 0; index < node.results.size() && node.primitive != Primitive::check;
       ++index) {
    task.stores.push_back({{}, access_of(node.result(index))});
  }
  fuser.add_kernel(std::move(task));
}

void add_node(const Node& node, Fuser& fuser) {
  if (node.operands.empty() || is_view(node)) return;
  switch (node.primitive) {
    case Primitive::map:
      return fuser.add_store({node.result(), access_of(node.result())}, /*computes=*/true);
    case Primitive::reduce:
      return fuser.add_store({node.operands[0], reduction_target(node), node.get<Reduction>()});
    case Primitive::concatenate:
      for (const Store& part : stores_of_parts(node)) fuser.add_store(part);
      return;
    default:
      return add_kernel(node, fuser);
  }
}

/// A map whose users all joined its loop needs no memory after all.
void drop_unread_stores(Schedule& schedule) {
  std::vector<bool> read(schedule.buffers.size());
  for (const Task& task : schedule.tasks) {
    for (const Access& access : task.reads) read[access.buffer] = true;
  }
  for (Task& task : schedule.tasks) {
    if (!task.is_loop()) continue;
    std::erase_if(task.stores, [&](const Store& store) {
      const BufferUse& use = schedule.buffers[store.target.buffer];
      return use.in_arena() && !use.is_output && !read[store.target.buffer];
    });
  }
  std::vector<bool> is_idle;
  for (const Task& task : schedule.tasks) is_idle.push_back(task.is_loop() && task.stores.empty());
  schedule.remove_tasks(is_idle);
}

/// The slots of `copied` are not written in place.
Schedule schedule_with(const Computation& computation, bool fuse, std::set<size_t> copied) {
  const Values roots = computation.roots();
  if (roots.empty()) return {};
  const Nodes nodes = ancestors(roots);
  const size_t count = roots[0].graph().value_count();
  const Cancellation cancellation = roots[0].graph().cancellation;
  const std::vector<bool> inlined =
      fuse ? choose_inlined(computation, nodes, count) : std::vector<bool>(count);
  cancellation.check();
  const std::vector<bool> early = find_early(computation, nodes, count);

  Schedule schedule{.buffers = describe_buffers(computation, nodes, count)};
  Computation rest = computation;
  InPlaceWrites in_place(rest, copied, schedule.buffers);
  const AssignmentCopies copies = place_assignments(rest, schedule.buffers);
  cancellation.check();
  const Nodes order = fuse ? with_early_reductions(nodes, inlined) : nodes;
  cancellation.check();
  std::map<size_t, FinishedProduct> finished;
  if (fuse) finished = find_epilogues(nodes, roots, inlined);
  std::erase_if(finished, [&](const auto& entry) { return !early[entry.first]; });
  std::vector<bool> has_no_task = inlined;
  for (const auto& [id, chain] : finished) has_no_task[chain.product->id] = true;

  Fuser fuser(inlined, fuse, schedule.tasks);
  for (const bool commit : {false, true}) {
    schedule.first_commit = schedule.tasks.size();
    for (const Node* node : order) {
      cancellation.check();
      if (const auto chain = finished.find(node->id); chain != finished.end()) {
        if (!commit) add_finished_product(chain->second, node->result(), fuser);
      } else if (in_place.has(*node)) {
        if (!commit) in_place.add_write(*node, fuser, schedule);
      } else if (early[node->id] != commit && !has_no_task[node->id]) {
        add_node(*node, fuser);
      }
      // Straight after its value, an assignment can join the loop that computes it.
      for (auto [copy, end] = copies.equal_range(node->id); copy != end; ++copy) {
        if (copy->second.deferred == commit) fuser.add_store(copy->second.store);
      }
    }
    fuser.close_all();
    in_place.add_undoing(schedule);
  }
  drop_unread_stores(schedule);
  cancellation.check();
  if (std::set<size_t> stale = in_place.stale_slots(schedule); !stale.empty()) {
    copied.merge(stale);
    return schedule_with(computation, fuse, std::move(copied));
  }
  in_place.pin_values(schedule);
  protect_old_values(schedule);
  return schedule;
}

}  // namespace

Schedule make_schedule(const Computation& computation, bool fuse) {
  std::set<size_t> copied;
  for (const Assignment& assignment : computation.assignments) {
    if (!fuse) copied.insert(assignment.slot);
  }
  return schedule_with(computation, fuse, std::move(copied));
}

}  // namespace penlight::plan
