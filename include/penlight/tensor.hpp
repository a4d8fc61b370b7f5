// Tensors, and lists of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "error.hpp"

namespace penlight::inline v1 {

enum class DType : penlight_dtype {
  boolean = PENLIGHT_BOOL,
  uint8 = PENLIGHT_UINT8,
  int8 = PENLIGHT_INT8,
  int16 = PENLIGHT_INT16,
  int32 = PENLIGHT_INT32,
  int64 = PENLIGHT_INT64,
  float16 = PENLIGHT_FLOAT16,
  bfloat16 = PENLIGHT_BFLOAT16,
  float32 = PENLIGHT_FLOAT32,
  float64 = PENLIGHT_FLOAT64,
};

inline const char* dtype_name(DType dtype) {
  return penlight_dtype_name(static_cast<penlight_dtype>(dtype));
}
inline size_t dtype_size(DType dtype) {
  return penlight_dtype_size(static_cast<penlight_dtype>(dtype));
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>)
    return DType::boolean;
  else if constexpr (std::is_same_v<T, uint8_t>)
    return DType::uint8;
  else if constexpr (std::is_same_v<T, int8_t>)
    return DType::int8;
  else if constexpr (std::is_same_v<T, int16_t>)
    return DType::int16;
  else if constexpr (std::is_same_v<T, int32_t>)
    return DType::int32;
  else if constexpr (std::is_same_v<T, int64_t>)
    return DType::int64;
  else if constexpr (std::is_same_v<T, float>)
    return DType::float32;
  else if constexpr (std::is_same_v<T, double>)
    return DType::float64;
  else
    static_assert(sizeof(T) == 0, "tensors have no such element type");
}

/// A dense, row-major array. One that you make borrows your elements, so keep them alive; one that
/// Penlight gives you keeps its own alive. Making and copying one allocates nothing.
class Tensor {
 public:
  Tensor() : Tensor(nullptr, DType::float32, std::array<int64_t, 1>{0}) {}

  Tensor(const void* data, DType dtype, std::span<const int64_t> shape)
      : data_(data), dtype_(dtype), rank_(shape.size()) {
    if (rank_ > shape_.size()) {
      throw Error(Status::invalid_argument,
                  "a tensor has at most 16 axes, and this one has " + std::to_string(rank_));
    }
    std::copy(shape.begin(), shape.end(), shape_.begin());
  }

  template <class T>
  Tensor(const T* data, std::initializer_list<int64_t> shape)
      : Tensor(data, dtype_of<T>(), {shape.begin(), shape.size()}) {}

  template <class T>
  Tensor(const std::vector<T>& elements, std::initializer_list<int64_t> shape)
      : Tensor(elements.data(), shape) {
    if (size() != elements.size()) {
      throw Error(Status::invalid_argument, "the shape has " + std::to_string(size()) +
                                                " elements, but the vector has " +
                                                std::to_string(elements.size()));
    }
  }
  template <class T>
  Tensor(const std::vector<T>&& elements, std::initializer_list<int64_t> shape) = delete;

  DType dtype() const { return dtype_; }
  std::span<const int64_t> shape() const { return {shape_.data(), rank_}; }
  const void* data() const { return data_; }
  size_t byte_size() const { return size() * dtype_size(dtype_); }
  /// The number of elements.
  size_t size() const {
    size_t count = 1;
    for (const int64_t extent : shape()) count *= static_cast<size_t>(extent);
    return count;
  }

  /// Throws if they have another type.
  template <class T = float>
  std::span<const T> elements() const {
    if (dtype_ != dtype_of<T>()) {
      throw Error(Status::invalid_argument, std::string("the tensor holds ") + dtype_name(dtype_) +
                                                ", not " + dtype_name(dtype_of<T>()));
    }
    return {static_cast<const T*>(data_), size()};
  }

  /// The only element.
  template <class T = float>
  T item() const {
    if (size() != 1) {
      throw Error(Status::invalid_argument,
                  "item() needs one element, but the tensor has " + std::to_string(size()));
    }
    return elements<T>()[0];
  }

  const char* name() const { return name_; }
  /// The same tensor under a name, which it borrows.
  Tensor named(const char* name) const {
    Tensor result = *this;
    result.name_ = name;
    return result;
  }

  /// For the C API; valid while this object lives.
  penlight_tensor c_tensor() const {
    return {data_, static_cast<penlight_dtype>(dtype_), static_cast<int32_t>(rank_), shape_.data(),
            name_};
  }

 private:
  friend class Tensors;

  const void* data_;
  DType dtype_;
  size_t rank_;
  std::array<int64_t, PENLIGHT_MAX_RANK> shape_{};
  const char* name_ = "";
  detail::TensorsHandle owner_;
};

/// Named tensors that Penlight gives you: outputs, a state dict or a file's contents.
class Tensors {
 public:
  class Iterator {
   public:
    using value_type = Tensor;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    Iterator(const Tensors* list, size_t index) : list_(list), index_(index) {}
    Tensor operator*() const { return (*list_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    Iterator operator++(int) { return {list_, index_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const Tensors* list_ = nullptr;
    size_t index_ = 0;
  };

  Tensors() = default;
  explicit Tensors(detail::TensorsHandle handle) : handle_(std::move(handle)) {}

  size_t size() const { return penlight_tensors_count(handle_.get()); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  Tensor operator[](size_t index) const {
    if (index >= size()) {
      throw Error(Status::invalid_argument, "there is no tensor " + std::to_string(index) +
                                                " in a list of " + std::to_string(size()));
    }
    const penlight_tensor& item = c_tensors()[index];
    Tensor result(item.data, static_cast<DType>(item.dtype),
                  {item.shape, static_cast<size_t>(item.rank)});
    result.name_ = item.name;
    result.owner_ = handle_;
    return result;
  }

  Tensor at(std::string_view name) const {
    for (size_t index = 0; index < size(); ++index) {
      if (c_tensors()[index].name == name) return (*this)[index];
    }
    throw Error(Status::invalid_argument, "no tensor is named '" + std::string(name) + "'");
  }

  std::span<const penlight_tensor> c_tensors() const {
    return {penlight_tensors_items(handle_.get()), size()};
  }

 private:
  detail::TensorsHandle handle_;
};

/// A parameter's type only: the tensors of one call, as `{x, y}`, a vector, a span or a `Tensors`.
class TensorArguments {
 public:
  TensorArguments(std::span<const Tensor> tensors) : size_(tensors.size()) {
    if (size_ > few_.size()) many_.resize(size_);
    std::transform(tensors.begin(), tensors.end(), many_.empty() ? few_.data() : many_.data(),
                   [](const Tensor& tensor) { return tensor.c_tensor(); });
  }
  TensorArguments(std::initializer_list<Tensor> tensors)
      : TensorArguments(std::span(tensors.begin(), tensors.size())) {}
  TensorArguments(const std::vector<Tensor>& tensors) : TensorArguments(std::span(tensors)) {}
  TensorArguments(std::span<const penlight_tensor> tensors)
      : borrowed_(tensors.data()), size_(tensors.size()) {}
  TensorArguments(const Tensors& tensors) : TensorArguments(tensors.c_tensors()) {}

  /// Never null.
  const penlight_tensor* data() const {
    if (borrowed_ != nullptr) return borrowed_;
    return many_.empty() ? few_.data() : many_.data();
  }
  size_t size() const { return size_; }

 private:
  std::array<penlight_tensor, 8> few_{};  // spares the usual call an allocation
  std::vector<penlight_tensor> many_;
  const penlight_tensor* borrowed_ = nullptr;
  size_t size_;
};

}  // namespace penlight::inline v1
