// A dense, row-major array.
#pragma once

#include <span>
#include <string>

#include "core/buffer.h"
#include "core/dtype.h"
#include "core/shape.h"

namespace penlight::core {

/// Copies share the elements, which are always aligned for their type. It has a namespace of its
/// own because a program may link the public `penlight::Tensor` beside it.
class Tensor {
 public:
  /// An empty float32 vector.
  Tensor() = default;

  /// A tensor over the start of `bytes`, which are copied only if they are misaligned.
  /// Throws if they are too few.
  Tensor(DType dtype, Shape shape, const Buffer& bytes);

  static Tensor uninitialized(DType dtype, const Shape& shape);
  static Tensor zeros(DType dtype, const Shape& shape);
  static Tensor copy_of(DType dtype, const Shape& shape, const void* elements);

  /// The elements that the strides pick from `bytes`: shared if they are dense, copied otherwise.
  /// Throws if the view passes either end.
  static Tensor from_strided(DType dtype, const Shape& shape, const Strides& strides,
                             int64_t offset, const Buffer& bytes);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return element_count(shape_); }
  const Buffer& buffer() const { return buffer_; }
  void* data() const { return buffer_.data(); }
  size_t byte_size() const { return buffer_.size(); }

  template <class T>
  std::span<T> elements() const {
    return {static_cast<T*>(data()), byte_size() / sizeof(T)};
  }

  Tensor clone() const { return copy_of(dtype_, shape_, data()); }

  /// Axis i of the result is axis order[i] of this tensor. Shares the elements if none moves.
  Tensor permuted(const Axes& order) const;

  /// Converts as C++ does; shares the elements if the type is the same.
  Tensor converted(DType dtype) const;

 private:
  DType dtype_ = DType::float32;
  Shape shape_ = {0};
  Buffer buffer_;
};

/// Uninitialised float32 tensors in one allocation, which may be large enough for huge pages.
std::vector<Tensor> allocate_together(std::span<const Shape> shapes);

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace penlight::core
