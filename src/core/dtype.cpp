#include "core/dtype.h"

#include <array>

namespace penlight {
namespace {

struct Description {
  const char* name;
  size_t size;
};

constexpr std::array<Description, 10> kDescriptions = {{
    {"bool", 1},
    {"uint8", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
}};

}  // namespace

size_t element_size(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].size; }

const char* dtype_name(DType dtype) { return kDescriptions[static_cast<size_t>(dtype)].name; }

}  // namespace penlight
