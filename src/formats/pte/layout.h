// How ExecuTorch describes and stores a tensor.
#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor.h"
#include "formats/untrusted.h"

namespace penlight::formats::pte {

/// From and to the numbers of PyTorch's ScalarType.
DType dtype_of(int64_t scalar_type);
int8_t scalar_type_of(DType dtype);

struct Layout {
  Layout() = default;
  /// Throws unless the shape is within limits and the order names each axis once. An empty order
  /// means row-major.
  Layout(DType element_type, Shape sizes, Axes axes = {});

  size_t byte_size() const { return byte_count(dtype, shape) * (is_complex ? 2 : 1); }
  bool is_row_major() const { return order == identity_order(std::ssize(shape)); }
  Shape stored_shape() const { return permuted(shape, order); }

  /// The tensor at the start of the bytes, in PyTorch's order: a copy if that is not the stored
  /// one.
  core::Tensor read(const Buffer& bytes) const;

  bool operator==(const Layout&) const = default;

  DType dtype = DType::float32;
  /// In PyTorch's order.
  Shape shape;
  /// The axes, from outermost to innermost in memory.
  Axes order;
  /// If so, each element is two of `dtype`, and `read` gives them along one more axis.
  bool is_complex = false;
};

/// Throws `invalid_file` unless the index, which a file gave, is below `count`.
size_t checked_index(int64_t index, size_t count, const char* kind);

template <class Item>
const Item& item_at(const std::vector<Item>& items, int64_t index, const char* kind) {
  return items[checked_index(index, items.size(), kind)];
}

}  // namespace penlight::formats::pte
