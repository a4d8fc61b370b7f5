#include "plan/compile.h"

#include <utility>

#include "passes/layout.h"
#include "passes/simplify.h"
#include "plan/assemble.h"
#include "plan/fold.h"

namespace penlight::plan {

using namespace graph;

Plan compile(Computation computation, ThreadPool& pool, const CompileOptions& options) {
  // Each stage builds a graph of its own, and the one before it is then freed.
  auto graph = std::make_unique<Graph>();
  computation = passes::simplify(std::move(computation), options.optimize, *graph);

  auto next = std::make_unique<Graph>();
  computation = passes::choose_layouts(std::move(computation), *next);
  graph = std::exchange(next, std::make_unique<Graph>());
  if (!options.optimize) return assemble(computation, {pool.size(), /*optimize=*/false});

  ConstantCache own_cache;
  ConstantCache& cache = options.constants != nullptr ? *options.constants : own_cache;
  const Folded folded = fold_constants(std::move(computation), pool, cache, *next);
  graph.reset();

  Plan plan = assemble(folded.computation, {pool.size()});
  plan.constants.insert(plan.constants.end(), folded.results.begin(), folded.results.end());
  return plan;
}

}  // namespace penlight::plan
