// The caller's memory, as a call borrows it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/dtype.h"

namespace penlight::runtime {

/// Dense and row-major, with a shape within the limits. `data` may be misaligned.
struct TensorView {
  const void* data = nullptr;
  DType dtype = DType::float32;
  std::span<const int64_t> shape;
  std::string_view name;
};

using Inputs = std::span<const TensorView>;

}  // namespace penlight::runtime
