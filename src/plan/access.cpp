#include "plan/access.h"

#include <algorithm>
#include <iterator>

namespace penlight::plan {

std::optional<Cuts> merge_cuts(const Cuts& a, const Cuts& b) {
  if (a.back() != b.back()) return std::nullopt;
  Cuts merged;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(merged));
  for (size_t i = 1; i < merged.size(); ++i) {
    if (merged[i] % merged[i - 1] != 0) return std::nullopt;
  }
  if (std::ssize(merged) > kMaxRank) return std::nullopt;
  return merged;
}

Shape shape_of(const Cuts& cuts) {
  Shape shape;
  for (size_t i = cuts.size(); i-- > 0;) shape.push_back(i == 0 ? cuts[0] : cuts[i] / cuts[i - 1]);
  return shape;
}

Access::Access(BufferId buffer, DType dtype, const Shape& shape, const Strides& view_strides,
               int64_t offset)
    : buffer(buffer), dtype(dtype), offset(offset) {
  int64_t elements = 1;
  int64_t next_stride = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (cuts.empty() || view_strides[axis] != next_stride) {
      cuts.push_back(0);
      strides.push_back(view_strides[axis]);
    }
    cuts.back() = elements *= shape[axis];
    next_stride = view_strides[axis] * shape[axis];
  }
  if (cuts.empty()) cuts = strides = {1};
}

Access::Access(BufferId buffer, DType dtype, int64_t size)
    : buffer(buffer), dtype(dtype), cuts{size}, strides{1} {}

Access Access::repeated(int64_t times) const {
  Shape shape = shape_of(cuts);
  Strides steps = strides_in(cuts);
  shape.push_back(times);
  steps.push_back(0);
  return {buffer, dtype, shape, steps, offset};
}

Strides Access::strides_in(const Cuts& nest) const {
  Strides result(nest.size());
  size_t own = 0;
  int64_t stride = strides[0];
  for (size_t i = 0; i < nest.size(); ++i) {
    result[nest.size() - 1 - i] = stride;
    if (nest[i] < cuts[own]) {
      stride *= i == 0 ? nest[0] : nest[i] / nest[i - 1];
    } else if (++own < cuts.size()) {
      stride = strides[own];
    }
  }
  return result;
}

}  // namespace penlight::plan
