// The kept gradient of a sparse table. As in PyTorch, it lists rows, and accumulating appends.
#pragma once

#include <array>
#include <vector>

#include "core/tensor.h"
#include "runtime/tensor_view.h"

namespace penlight::train {

class KeptRows {
 public:
  /// Makes room, so that `append` cannot fail.
  void reserve_for(const core::Tensor& values);
  /// As in `Gradient`: an int64 column, and a row of values for each of its numbers.
  void append(const core::Tensor& rows, const core::Tensor& values);
  void clear() noexcept;
  void scale(float factor) noexcept;

  /// Both hold until it next changes.
  runtime::TensorView rows() const { return {rows_.data(), DType::int64, rows_shape_, {}}; }
  runtime::TensorView values() const { return {values_.data(), DType::float32, values_shape_, {}}; }

  core::Tensor whole(const Shape& shape) const;
  size_t byte_size() const;

 private:
  std::vector<int64_t> rows_;
  std::vector<float> values_;
  std::array<int64_t, 2> rows_shape_ = {0, 1};
  std::array<int64_t, 2> values_shape_ = {0, 0};
};

}  // namespace penlight::train
