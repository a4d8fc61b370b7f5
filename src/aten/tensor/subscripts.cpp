#include "aten/tensor/subscripts.h"

#include <algorithm>

#include "aten/formulas.h"
#include "aten/operands.h"

namespace penlight::aten {

Subscripted::Subscripted(Context& context, Value x, const Values& subscripts) {
  expect(std::ssize(subscripts) <= x.rank(), "too many indices for shape ", x.shape());
  Axes subscripted;
  for (int64_t i = 0; i < x.rank(); ++i) {
    const Value subscript = i < std::ssize(subscripts) ? subscripts[i] : Value();
    (subscript ? subscripted : order_).push_back(i);
    if (!subscript) continue;
    refuse_if(is_mask(subscript),
              "a mask beside other indices (take torch.where(mask) in its place)");
    const Value along_axis = wrapped_indices(context, subscript, x.size(i));
    positions = positions ? positions * x.size(i) + along_axis : along_axis;
  }
  expect(!subscripted.empty(), "no index is given");
  // Neighbouring axes stay where they are; scattered ones go to the front.
  const int64_t count = std::ssize(subscripted);
  axis = subscripted.back() - subscripted.front() < count ? subscripted.front() : 0;
  order_.insert(order_.begin() + axis, subscripted.begin(), subscripted.end());
  ordered_shape_ = permuted(x.shape(), order_);
  table =
      regroup(permute(x, order_), axis, count, {element_count(permuted(x.shape(), subscripted))});
}

std::optional<size_t> lone_mask(const Values& subscripts) {
  const auto mask = std::ranges::find_if(subscripts, is_mask);
  const bool is_alone = std::ranges::count(subscripts, Value()) + 1 == std::ssize(subscripts);
  if (mask == subscripts.end() || !is_alone) return std::nullopt;
  return static_cast<size_t>(mask - subscripts.begin());
}

Value Subscripted::restored(Value new_table) const {
  return permute(reshape(new_table, ordered_shape_), inverse_order(order_));
}

}  // namespace penlight::aten
