#include "plan/norms.h"

#include <algorithm>

#include "kernels/convolution/stripes.h"
#include "kernels/elementwise/norm_loops.h"
#include "plan/bind_convolution.h"
#include "plan/lifetimes.h"
#include "plan/loop.h"

namespace penlight::plan {
namespace {

using kernels::NormFormula;

/// Whether the task is that loop of a norm, over all of the image in the buffer.
bool is_norm_loop(const Task& task, NormFormula formula, graph::Value image) {
  if (!task.is_loop() || task.cuts != Cuts{image.size(-1), image.size()}) return false;
  const auto loop = kernels::elementwise::recognize_norm_loop(describe_loop(task));
  return loop && loop->formula == formula;
}

/// Whether `next` reduces the whole result of the convolution, and reads no other part of it.
bool can_follow(const Task& next, const Task& convolution) {
  const Access& result = convolution.stores[0].target;
  const auto is_other_part = [&](const Access& read) {
    return read.buffer == result.buffer && read != result;
  };
  if (convolution_pass(convolution) == kernels::Pass::filter_gradient ||
      !next.reads_from(result.buffer) || std::ranges::any_of(next.reads, is_other_part)) {
    return false;
  }
  const graph::Value y = convolution.node->result();
  if (next.is_loop()) return is_norm_loop(next, NormFormula::gradient_sums, y);
  return next.node->primitive == graph::Primitive::moments &&
         next.node->result().size() == y.size(-1);
}

/// The last place among the convolution's parts, or the first.
void add_part(Task& convolution, const Task& part, bool is_last) {
  if (convolution.parts.empty()) convolution.parts = {convolution};
  convolution.parts.insert(is_last ? convolution.parts.end() : convolution.parts.begin(), part);
  if (!is_last) convolution.reads.erase(convolution.reads.begin());
  for (const Access& read : part.reads) {
    if (!convolution.writes(read.buffer)) convolution.reads.push_back(read);
  }
  if (is_last) std::ranges::copy(part.stores, std::back_inserter(convolution.stores));
}

}  // namespace

void join_norms(Schedule& schedule, int threads) {
  std::vector<Task>& tasks = schedule.tasks;
  std::vector<bool> is_striped(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    const std::optional<kernels::Pass> pass = convolution_pass(tasks[i]);
    is_striped[i] = pass && kernels::choose_stripes(convolution_of(tasks[i]), *pass, threads);
  }
  if (std::ranges::count(is_striped, true) == 0) return;

  const std::vector<Lifetime> lifetimes = find_lifetimes(schedule);
  const auto can_precede = [&](const Task& loop) {
    if (!loop.is_loop() || loop.stores.size() != 1) return false;
    const Access& made = loop.stores[0].target;
    const Lifetime& lifetime = lifetimes[made.buffer];
    return lifetime.repeatable && lifetime.writers.size() == 1 &&
           std::ranges::all_of(lifetime.readers, [&](size_t index) {
             const Task& reader = tasks[index];
             return is_striped[index] && reader.reads[0] == made &&
                    convolution_pass(reader) != kernels::Pass::input_gradient &&
                    std::ranges::count(reader.reads, made.buffer, &Access::buffer) == 1 &&
                    (reader.parts.empty() || reader.parts[0].node == reader.node) &&
                    is_norm_loop(loop, NormFormula::activation, reader.node->operands[0]);
           });
  };

  std::vector<bool> is_joined(tasks.size());
  for (size_t i = 0; i < schedule.first_commit; ++i) {
    if (is_striped[i] && i + 1 < schedule.first_commit && can_follow(tasks[i + 1], tasks[i])) {
      add_part(tasks[i], tasks[i + 1], /*is_last=*/true);
      is_joined[i + 1] = true;
    } else if (can_precede(tasks[i])) {
      for (const size_t reader : lifetimes[tasks[i].stores[0].target.buffer].readers) {
        add_part(tasks[reader], tasks[i], /*is_last=*/false);
      }
      is_joined[i] = true;
    }
  }
  schedule.remove_tasks(is_joined);
}

}  // namespace penlight::plan
