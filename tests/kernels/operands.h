// Operands of any type and layout, and a way to run any kernel on them in guarded memory.
#pragma once

#include <gtest/gtest.h>

#include <limits>
#include <optional>
#include <vector>

#include "core/shape.h"
#include "kernels/kernel.h"

namespace penlight::kernels {

using Numbers = std::vector<double>;
using Integers = std::vector<int64_t>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Operand {
  Operand(DType type, const Numbers& values);
  explicit Operand(const Integers& values);
  /// Memory for an output, filled with a value that no test expects.
  static Operand stale(DType type, int64_t count);

  Numbers numbers() const;
  Integers integers() const;

  DType dtype;
  std::vector<std::byte> bytes;
  /// The element that the kernel is pointed at.
  int64_t first = 0;
  /// The earlier operand whose memory this one is.
  std::optional<size_t> shares;
};

using Operands = std::vector<Operand>;

/// The operands as the kernel leaves them.
Operands run_guarded(const Kernel& kernel, int threads, Operands operands);

/// Whole numbers from `lowest` to `highest`.
Numbers whole_numbers(int64_t count, int lowest, int highest, unsigned seed);

/// The offset of each position of `shape`, in row-major order.
Integers offsets_of(const Shape& shape, const Strides& strides, int64_t first = 0);

/// Equality, in which NaN equals NaN. Names the first difference.
testing::AssertionResult same(const Numbers& found, const Numbers& expected);

}  // namespace penlight::kernels
