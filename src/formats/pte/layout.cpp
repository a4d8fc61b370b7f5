#include "formats/pte/layout.h"

#include <algorithm>
#include <array>

namespace penlight::formats::pte {
namespace {

/// In the order of DType.
constexpr std::array<int8_t, 10> kScalarTypes = {11, 0, 1, 2, 3, 4, 5, 15, 6, 7};

}  // namespace

DType dtype_of(int64_t scalar_type) {
  const auto* const found = std::ranges::find(kScalarTypes, scalar_type);
  require(found != kScalarTypes.end(), ErrorCode::unsupported, "PyTorch's scalar type ",
          scalar_type, " is not supported");
  return static_cast<DType>(found - kScalarTypes.begin());
}

int8_t scalar_type_of(DType dtype) { return kScalarTypes[static_cast<size_t>(dtype)]; }

Layout::Layout(DType element_type, Shape sizes, Axes axes)
    : dtype(element_type), shape(std::move(sizes)), order(std::move(axes)) {
  byte_count(dtype, shape);
  const Axes row_major = identity_order(std::ssize(shape));
  if (order.empty()) order = row_major;
  expect_valid(std::ranges::is_permutation(order, row_major), "a tensor of shape ", shape,
               " has the order of axes ", order);
}

core::Tensor Layout::read(const Buffer& bytes) const {
  expect_valid(bytes.size() >= byte_size(), "a tensor of shape ", shape, " takes ", byte_size(),
               " bytes, but the file gives it ", bytes.size());
  Shape sizes = stored_shape();
  Axes axes = inverse_order(order);
  if (is_complex) {
    sizes.push_back(2);
    axes.push_back(std::ssize(axes));
  }
  return core::Tensor(dtype, sizes, bytes).permuted(axes);
}

size_t checked_index(int64_t index, size_t count, const char* kind) {
  expect_valid(index >= 0 && static_cast<uint64_t>(index) < count, "the file refers to ", kind, " ",
               index, ", but has ", count);
  return static_cast<size_t>(index);
}

}  // namespace penlight::formats::pte
