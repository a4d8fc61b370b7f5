#include "core/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

namespace penlight {
namespace {

struct Boolean {
  uint8_t byte;
};
struct Half {
  uint16_t bits;
};
struct BrainFloat {
  uint16_t bits;
};

template <class T>
T widen(T x) {
  return x;
}
int widen(Boolean x) { return x.byte != 0 ? 1 : 0; }
float widen(BrainFloat x) { return std::bit_cast<float>(uint32_t{x.bits} << 16); }

float widen(Half x) {
  const uint32_t sign = uint32_t{x.bits & 0x8000U} << 16;
  const uint32_t magnitude = uint32_t{x.bits & 0x7fffU} << 13;
  if (magnitude >= 0x0f800000U) return std::bit_cast<float>(sign | 0x7f800000U | magnitude);
  // 2^112 moves the exponent's bias from 15 to 127. A subnormal is its digits times 2^-24.
  const float value = magnitude >= 0x00800000U ? std::bit_cast<float>(magnitude) * 0x1p112F
                                               : static_cast<float>(x.bits & 0x3ffU) * 0x1p-24F;
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(value));
}

uint32_t shift_right_to_even(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

uint16_t half_bits(float x) {
  const float magnitude = std::fabs(x);
  uint32_t bits = 0x7e00;
  if (magnitude < 0x1p-14F) {
    bits = static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else if (!std::isnan(x)) {
    bits =
        std::min(shift_right_to_even(std::bit_cast<uint32_t>(magnitude * 0x1p-112F), 13), 0x7c00U);
  }
  return static_cast<uint16_t>((std::signbit(x) ? 0x8000U : 0U) | bits);
}

template <class To, class From>
To narrow(From x) {
  if constexpr (std::is_same_v<To, Boolean>) {
    return {x != 0};
  } else if constexpr (std::is_same_v<To, Half>) {
    return {half_bits(static_cast<float>(x))};
  } else if constexpr (std::is_same_v<To, BrainFloat>) {
    const auto value = static_cast<float>(x);
    if (std::isnan(value)) return {0x7fc0};
    return {static_cast<uint16_t>(shift_right_to_even(std::bit_cast<uint32_t>(value), 16))};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    const bool fits = std::fabs(x) < 0x1p63;
    return static_cast<To>(fits ? static_cast<int64_t>(x) : std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(x);
  }
}

/// Calls `action` with a null pointer to the C++ type of `dtype`.
template <class Action>
void with_type(DType dtype, Action action) {
  switch (dtype) {
    case DType::boolean:
      return action(static_cast<Boolean*>(nullptr));
    case DType::uint8:
      return action(static_cast<uint8_t*>(nullptr));
    case DType::int8:
      return action(static_cast<int8_t*>(nullptr));
    case DType::int16:
      return action(static_cast<int16_t*>(nullptr));
    case DType::int32:
      return action(static_cast<int32_t*>(nullptr));
    case DType::int64:
      return action(static_cast<int64_t*>(nullptr));
    case DType::float16:
      return action(static_cast<Half*>(nullptr));
    case DType::bfloat16:
      return action(static_cast<BrainFloat*>(nullptr));
    case DType::float32:
      return action(static_cast<float*>(nullptr));
    case DType::float64:
      return action(static_cast<double*>(nullptr));
  }
}

/// Going through one wide type needs two loops per type, where every pair would need a hundred.
template <class Wide>
void convert_through(const void* source, DType source_type, int64_t source_stride, void* target,
                     DType target_type, int64_t target_stride, int64_t count) {
  std::array<Wide, 256> block;
  for (int64_t start = 0; start < count; start += std::ssize(block)) {
    const int64_t length = std::min<int64_t>(count - start, std::ssize(block));
    with_type(source_type, [&]<class From>(From*) {
      const From* from = static_cast<const From*>(source) + start * source_stride;
      for (int64_t i = 0; i < length; ++i) block[i] = narrow<Wide>(widen(from[i * source_stride]));
    });
    with_type(target_type, [&]<class To>(To*) {
      To* to = static_cast<To*>(target) + start * target_stride;
      for (int64_t i = 0; i < length; ++i) to[i * target_stride] = narrow<To>(block[i]);
    });
  }
}

}  // namespace

void convert(const void* source, DType source_type, int64_t source_stride, void* target,
             DType target_type, int64_t target_stride, int64_t count) noexcept {
  const auto through =
      is_floating(source_type) ? convert_through<double> : convert_through<int64_t>;
  through(source, source_type, source_stride, target, target_type, target_stride, count);
}

}  // namespace penlight
