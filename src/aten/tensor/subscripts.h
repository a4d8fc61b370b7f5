// NumPy's indexing by tensors, reduced to one list of positions along one axis.
#pragma once

#include "aten/operator.h"

namespace penlight::aten {

/// x[subscripts], where an absent subscript stands for ":".
struct Subscripted {
  Subscripted(Context& context, Value x, const Values& subscripts);

  /// x, from a table with new elements.
  Value restored(Value new_table) const;

  /// x, with the subscripted axes merged into one at `axis`.
  Value table;
  int64_t axis = 0;
  /// Checked positions along that axis, in the shape that the subscripts broadcast to.
  Value positions;

 private:
  Axes order_;
  Shape ordered_shape_;
};

/// The place of a mask that is the only subscript.
std::optional<size_t> lone_mask(const Values& subscripts);

inline bool is_mask(Value subscript) {
  return subscript && (subscript.dtype() == DType::boolean || subscript.dtype() == DType::uint8);
}

}  // namespace penlight::aten
