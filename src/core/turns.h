// The roots of unity that Fourier transforms multiply by.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace penlight {

/// The cosine and the sine of 2 pi k / n. By quarters, so that right angles give exact zeros.
inline std::array<double, 2> unit_turn(int64_t k, int64_t n) {
  const int64_t quarters = 4 * (k % n);
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(quarters % n) / static_cast<double>(n);
  const double around[] = {std::cos(angle), std::sin(angle), -std::cos(angle), -std::sin(angle)};
  return {around[(4 - quarters / n) % 4], around[(5 - quarters / n) % 4]};
}

}  // namespace penlight
