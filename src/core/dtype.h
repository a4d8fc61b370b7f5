// Element types.
#pragma once

#include <cstddef>
#include <cstdint>

namespace penlight {

/// In order of promotion. All floating-point arithmetic is done in float32: float16, bfloat16 and
/// float64 are only stored and converted. A boolean is one byte; any byte but 0 reads as true.
enum class DType : uint8_t {
  boolean,
  uint8,
  int8,
  int16,
  int32,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
};

size_t element_size(DType dtype);

/// PyTorch's name, such as "float32" or "bool".
const char* dtype_name(DType dtype);

constexpr bool is_floating(DType dtype) { return dtype >= DType::float16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_floating(dtype); }

}  // namespace penlight
