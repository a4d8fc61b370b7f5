#include "passes/axis_order.h"

#include <algorithm>

namespace penlight::passes {
namespace {

/// By falling stride. An axis that the view repeats stays where it is.
Axes order_of(const View& view) {
  Axes order = identity_order(view.rank());
  for (int64_t i = 0; i < view.rank(); ++i) {
    for (int64_t j = i + 1; j < view.rank(); ++j) {
      const int64_t outer = std::abs(view.strides[order[i]]);
      const int64_t inner = std::abs(view.strides[order[j]]);
      if (outer != 0 && outer < inner) std::swap(order[i], order[j]);
    }
  }
  return order;
}

struct Candidate {
  Axes order;
  int64_t elements = 0;
};

}  // namespace

Axes memory_order(const std::vector<View>& views) {
  std::vector<Candidate> candidates;
  for (const View& view : views) {
    Axes order = order_of(view);
    auto same = std::ranges::find(candidates, order, &Candidate::order);
    Candidate& candidate =
        same != candidates.end() ? *same : candidates.emplace_back(Candidate{std::move(order)});
    candidate.elements += view.distinct_size();
  }
  // Row-major order loses a tie: it is what a value has by default, and another order is one that
  // some kernel chose and will want again.
  const auto merit = [](const Candidate& candidate) {
    return 2 * candidate.elements + (std::ranges::is_sorted(candidate.order) ? 0 : 1);
  };
  return std::ranges::max_element(candidates, {}, merit)->order;
}

}  // namespace penlight::passes
