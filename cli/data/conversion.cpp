#include "data/conversion.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace penlight::cli {
namespace {

using Kind = Encoding::Kind;

double from_float16(uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// Rounds to the nearest, and a tie to the even one.
uint16_t to_half(double value, DType dtype) {
  const int fraction_bits = dtype == DType::float16 ? 10 : 7;
  const int least_exponent = dtype == DType::float16 ? -14 : -126;
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | infinity;
  const int exponent = std::max(std::ilogb(value), least_exponent);
  const auto digits =
      static_cast<int>(std::lrint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  return sign | std::min(((exponent - least_exponent) << fraction_bits) + digits, infinity);
}

double decode(const char* from, Encoding encoding) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, encoding.size);
  const size_t unused = 64 - 8 * encoding.size;
  if (encoding.big_endian) bits = __builtin_bswap64(bits) >> unused;
  if (encoding.kind == Kind::unsigned_integer) return static_cast<double>(bits);
  if (encoding.kind == Kind::signed_integer) {
    return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
  }
  if (encoding.kind == Kind::brain_floating)
    return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
  if (encoding.size == 2) return from_float16(bits);
  if (encoding.size == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

bool holds_integer(DType dtype, Encoding source, double value) {
  // From here on, the source or a double may have rounded the integer that was meant.
  const double inexact = source.is_floating() && source.size <= 4 ? 0x1p24 : 0x1p53;
  if (value != std::floor(value) || std::abs(value) >= inexact) return false;
  if (dtype == DType::boolean) return value == 0 || value == 1;
  if (dtype == DType::uint8) return value >= 0 && value <= UINT8_MAX;
  const double bound = std::ldexp(1, static_cast<int>(8 * dtype_size(dtype) - 1));
  return value >= -bound && value < bound;
}

[[noreturn]] void fail_at_nan() { fail("NaN is not a finite number"); }

void encode(double value, Encoding source, DType dtype, void* to) {
  if (std::isnan(value)) fail_at_nan();
  if (dtype == DType::float32) {
    *static_cast<float*>(to) = static_cast<float>(value);
  } else if (dtype == DType::float64) {
    *static_cast<double*>(to) = value;
  } else if (dtype == DType::float16 || dtype == DType::bfloat16) {
    *static_cast<uint16_t*>(to) = to_half(value, dtype);
  } else if (holds_integer(dtype, source, value)) {
    const auto integer = static_cast<int64_t>(value);
    std::memcpy(to, &integer, dtype_size(dtype));
  } else {
    fail("the model takes ", dtype_name(dtype), ", which cannot hold ", formatted("%.9g", value));
  }
}

template <class Number>
void convert_to_float(const char* from, size_t count, float* to) {
  int nans = 0;
  for (size_t i = 0; i < count; ++i) {
    Number number;
    std::memcpy(&number, from + i * sizeof number, sizeof number);
    to[i] = static_cast<float>(number);
    nans |= static_cast<int>(std::isnan(to[i]));
  }
  if (nans != 0) fail_at_nan();
}

}  // namespace

Encoding encoding_of(DType dtype) {
  Kind kind = dtype >= DType::float16 ? Kind::floating : Kind::signed_integer;
  if (dtype == DType::boolean || dtype == DType::uint8) kind = Kind::unsigned_integer;
  if (dtype == DType::bfloat16) kind = Kind::brain_floating;
  return {kind, dtype_size(dtype)};
}

void convert(const char* from, Encoding encoding, size_t count, DType dtype, void* to) {
  if (count == 0) return;
  if (dtype == DType::float32) {
    auto* floats = static_cast<float*>(to);
    if (encoding == kByte) return convert_to_float<uint8_t>(from, count, floats);
    if (encoding == kFloat32) return convert_to_float<float>(from, count, floats);
    if (encoding == kFloat64) return convert_to_float<double>(from, count, floats);
  }
  const size_t size = dtype_size(dtype);
  if (encoding == encoding_of(dtype) && !encoding.is_floating()) {
    std::memcpy(to, from, count * size);
    return;
  }
  for (size_t i = 0; i < count; ++i) {
    encode(decode(from + i * encoding.size, encoding), encoding, dtype,
           static_cast<char*>(to) + i * size);
  }
}

void scale_pixels(std::span<float> pixels, float mean, float deviation) {
  for (float& pixel : pixels) pixel = (pixel / 255 - mean) / deviation;
}

}  // namespace penlight::cli
