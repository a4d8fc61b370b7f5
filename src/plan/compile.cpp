#include "plan/compile.h"

#include <algorithm>
#include <utility>

#include "passes/integer.h"
#include "passes/layout.h"
#include "passes/row_chunks.h"
#include "passes/simplify.h"
#include "plan/assemble.h"
#include "plan/fold.h"

namespace penlight::plan {

using namespace graph;

namespace {

Plan fold_and_assemble(const Computation& computation, bool thrifty, size_t limit, ThreadPool& pool,
                       ConstantCache& cache) {
  Graph graph;
  const Folded folded = fold_constants(computation, thrifty, pool, cache, graph);
  size_t bytes = 0;
  for (const auto& result : folded.results) bytes += result->byte_size();
  Plan plan = assemble(folded.computation, {pool.size(), true, limit - std::min(bytes, limit)});
  plan.constants.insert(plan.constants.end(), folded.results.begin(), folded.results.end());
  plan.folded_bytes = bytes;
  return plan;
}

/// Gives up speed by degrees: the widest product goes in chunks, values are recomputed, and last
/// the copies of weights go.
Plan plan_within(const Computation& computation, size_t limit, ThreadPool& pool,
                 ConstantCache& cache) {
  const size_t copies = folded_bytes(computation, /*thrifty=*/false);
  const bool has_room = copies <= limit / 2;
  const bool copies_matter = copies > folded_bytes(computation, /*thrifty=*/true);
  Graph graph;
  const std::optional<Computation> chunked = passes::chunk_widest_product(computation, graph);
  if (chunked && has_room) {
    Plan plan = fold_and_assemble(computation, /*thrifty=*/false, SIZE_MAX, pool, cache);
    if (plan.total_bytes() <= limit) return plan;
  }
  const Computation& lean = chunked ? *chunked : computation;
  if (copies_matter && has_room) {
    Plan plan = fold_and_assemble(lean, /*thrifty=*/false, limit, pool, cache);
    if (plan.total_bytes() <= limit) return plan;
  }
  return fold_and_assemble(lean, /*thrifty=*/true, limit, pool, cache);
}

}  // namespace

Plan compile(Computation computation, ThreadPool& pool, const CompileOptions& options) {
  // Each stage builds a graph of its own.
  auto graph = std::make_unique<Graph>();
  Graph with_integers;
  if constexpr (passes::kHasIntegerKernels) {
    if (options.optimize) {
      computation = passes::use_integer_kernels(std::move(computation), with_integers);
    }
  }
  computation = passes::simplify(std::move(computation), options.optimize, *graph);
  options.cancellation.check();

  Graph laid_out;
  computation = passes::choose_layouts(std::move(computation), options.optimize, laid_out);
  graph.reset();
  options.cancellation.check();
  if (!options.optimize) return assemble(computation, {pool.size(), /*optimize=*/false});

  ConstantCache own_cache;
  ConstantCache& cache = options.constants != nullptr ? *options.constants : own_cache;
  if (options.memory_limit != SIZE_MAX) {
    return plan_within(computation, options.memory_limit, pool, cache);
  }
  return fold_and_assemble(computation, /*thrifty=*/false, SIZE_MAX, pool, cache);
}

}  // namespace penlight::plan
