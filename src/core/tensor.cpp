#include "core/tensor.h"

#include <algorithm>
#include <cstring>

#include "core/convert.h"
#include "core/error.h"

namespace penlight::core {
namespace {

/// Appends the view's elements to `target` in row-major order, and returns the new end.
template <class Word>
Word* copy_strided(const Word* source, std::span<const int64_t> shape, const int64_t* strides,
                   Word* target) {
  if (shape.size() == 1) {
    for (int64_t i = 0; i < shape[0]; ++i) target[i] = source[i * strides[0]];
    return target + shape[0];
  }
  for (int64_t i = 0; i < shape[0]; ++i) {
    target = copy_strided(source + i * strides[0], shape.subspan(1), strides + 1, target);
  }
  return target;
}

template <class Word>
void fill_from(const Tensor& target, const Tensor& source, const Strides& strides, int64_t offset) {
  copy_strided(source.elements<const Word>().data() + offset, target.shape(), strides.data(),
               target.elements<Word>().data());
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape, const Buffer& bytes)
    : dtype_(dtype), shape_(std::move(shape)), buffer_(bytes.slice(0, byte_count(dtype, shape_))) {
  if (reinterpret_cast<uintptr_t>(data()) % element_size(dtype) != 0) {
    const Buffer aligned = Buffer::allocate(byte_size());
    std::memcpy(aligned.data(), data(), byte_size());
    buffer_ = aligned;
  }
}

Tensor Tensor::uninitialized(DType dtype, const Shape& shape) {
  return {dtype, shape, Buffer::allocate(byte_count(dtype, shape))};
}

Tensor Tensor::zeros(DType dtype, const Shape& shape) {
  Tensor result = uninitialized(dtype, shape);
  std::memset(result.data(), 0, result.byte_size());
  return result;
}

Tensor Tensor::copy_of(DType dtype, const Shape& shape, const void* elements) {
  Tensor result = uninitialized(dtype, shape);
  if (result.byte_size() > 0) std::memcpy(result.data(), elements, result.byte_size());
  return result;
}

Tensor Tensor::from_strided(DType dtype, const Shape& shape, const Strides& strides, int64_t offset,
                            const Buffer& bytes) {
  const size_t width = element_size(dtype);
  const auto capacity = static_cast<int64_t>(bytes.size() / width);
  check_view(shape, strides, offset, capacity);
  if (element_count(shape) == 0) return uninitialized(dtype, shape);
  if (is_dense(shape, strides)) {
    return {dtype, shape, bytes.slice(offset * width, byte_count(dtype, shape))};
  }
  const auto fill = width == 1   ? fill_from<uint8_t>
                    : width == 2 ? fill_from<uint16_t>
                    : width == 4 ? fill_from<uint32_t>
                                 : fill_from<uint64_t>;
  Tensor result = uninitialized(dtype, shape);
  fill(result, Tensor(dtype, {capacity}, bytes), strides, offset);
  return result;
}

Tensor Tensor::permuted(const Axes& order) const {
  return from_strided(dtype_, penlight::permuted(shape_, order),
                      penlight::permuted(dense_strides(shape_), order), 0, buffer_);
}

Tensor Tensor::converted(DType dtype) const {
  if (dtype == dtype_) return *this;
  Tensor result = uninitialized(dtype, shape_);
  convert(data(), dtype_, 1, result.data(), dtype, 1, size());
  return result;
}

std::vector<Tensor> allocate_together(std::span<const Shape> shapes) {
  const auto room = [](const Shape& shape) {
    // Even an empty tensor has an address of its own.
    return round_up(std::max<int64_t>(element_count(shape), 1), kAlignment / sizeof(float));
  };
  int64_t total = 0;
  for (const Shape& shape : shapes) total = std::min(total + room(shape), kMaxElements + 1);
  Buffer rest = Tensor::uninitialized(DType::float32, {total}).buffer();
  std::vector<Tensor> tensors;
  for (const Shape& shape : shapes) {
    tensors.emplace_back(DType::float32, shape, rest);
    const size_t used = static_cast<size_t>(room(shape)) * sizeof(float);
    rest = rest.slice(used, rest.size() - used);
  }
  return tensors;
}

}  // namespace penlight::core
