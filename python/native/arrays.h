// Python's arrays as tensors, and tensors as NumPy arrays.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstddef>
#include <vector>

#include "penlight.hpp"

namespace penlight::python {

namespace nb = nanobind;

/// The tensors of one call. Dense, aligned arrays are borrowed; the others are copied.
class Arguments {
 public:
  explicit Arguments(const nb::tuple& values);
  /// The names are borrowed.
  explicit Arguments(const nb::dict& values);

  const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  void add(nb::handle value, const char* name);

  std::vector<nb::ndarray<nb::ro>> arrays_;
  std::vector<std::vector<std::byte>> copies_;
  std::vector<Tensor> tensors_;
};

/// The array keeps the tensor's elements alive. NumPy lacks bfloat16, so that becomes float32.
nb::object to_numpy(const Tensor& tensor);
nb::list to_list(const Tensors& tensors);
nb::dict to_dict(const Tensors& tensors);

/// Bytes that are not UTF-8, as a damaged file may hold, are escaped.
nb::str to_str(std::string_view words);

}  // namespace penlight::python
