#include "train/kept_rows.h"

#include <algorithm>

namespace penlight::train {

void KeptRows::reserve_for(const core::Tensor& values) {
  const size_t count = rows_.size() + static_cast<size_t>(values.shape()[0]);
  if (count <= rows_.capacity()) return;
  const size_t room = std::max(count, 2 * rows_.size());
  values_.reserve(room * static_cast<size_t>(values.shape()[1]));
  rows_.reserve(room);
}

void KeptRows::append(const core::Tensor& rows, const core::Tensor& values) {
  rows_.insert(rows_.end(), rows.elements<int64_t>().begin(), rows.elements<int64_t>().end());
  values_.insert(values_.end(), values.elements<float>().begin(), values.elements<float>().end());
  rows_shape_[0] = std::ssize(rows_);
  values_shape_ = {std::ssize(rows_), values.shape()[1]};
}

void KeptRows::clear() noexcept {
  rows_.clear();
  values_.clear();
}

void KeptRows::scale(float factor) noexcept {
  for (float& value : values_) value *= factor;
}

core::Tensor KeptRows::whole(const Shape& shape) const {
  core::Tensor table = core::Tensor::zeros(DType::float32, shape);
  const float* value = values_.data();
  for (const int64_t row : rows_) {
    for (int64_t column = 0; column < shape[1]; ++column, ++value) {
      if (row >= 0) table.elements<float>()[static_cast<size_t>(row * shape[1] + column)] += *value;
    }
  }
  return table;
}

size_t KeptRows::byte_size() const {
  return rows_.capacity() * sizeof(int64_t) + values_.capacity() * sizeof(float);
}

}  // namespace penlight::train
