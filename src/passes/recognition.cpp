#include "passes/recognition.h"

#include <algorithm>

#include "graph/attention.h"
#include "graph/cross_entropy.h"
#include "kernels/selection.h"
#include "passes/attention.h"
#include "passes/cross_entropy.h"
#include "passes/pooling_first.h"

namespace penlight::passes {

using namespace graph;

void recognize_primitives(std::initializer_list<Values*> lists, bool optimize,
                          Precision precision) {
  Values results;
  for (const Values* list : lists) {
    std::ranges::copy_if(*list, std::back_inserter(results), [](Value x) { return !!x; });
  }
  if constexpr (kHasAttentionKernels) results = choose_attention(results, optimize);
  if (kHasLinearCrossEntropy && optimize) results = choose_cross_entropy(results, precision);
  if (kernels::kHasPooling && optimize) results = pool_first(results);
  auto next = results.begin();
  for (Values* list : lists) {
    for (Value& x : *list) x = x ? *next++ : x;
  }
}

}  // namespace penlight::passes
