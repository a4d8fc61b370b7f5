// The reductions, on single numbers.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/arithmetic.h"

namespace penlight::kernels {

/// Integers wrap; the extremes of floats keep NaN.
template <class T>
T combine(Reduction reduction, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  switch (reduction) {
    case Reduction::sum:
      return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
    case Reduction::product:
      return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    case Reduction::maximum:
      return a > b || std::isnan(a) ? a : b;
    case Reduction::minimum:
      return a < b || std::isnan(a) ? a : b;
    case Reduction::none:
      break;
  }
  return b;
}

/// The value that changes nothing when it is combined with another.
template <class T>
constexpr T identity_of(Reduction reduction) {
  using Limits = std::numeric_limits<T>;
  if (reduction == Reduction::maximum) {
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }
  if (reduction == Reduction::minimum) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
  return reduction == Reduction::product ? 1 : 0;
}

}  // namespace penlight::kernels
