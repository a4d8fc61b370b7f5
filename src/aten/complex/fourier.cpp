// Within this file, signals are the rows of a matrix.
#include "aten/complex/fourier.h"

#include <bit>
#include <cmath>
#include <functional>

#include "aten/complex/complex.h"
#include "aten/formulas.h"
#include "core/turns.h"
#include "graph/fourier.h"
#include "graph/limits.h"
#include "graph/sweep.h"

namespace penlight::aten {
namespace {

/// The points of a vector of signals then stay in the second-level cache.
constexpr int64_t kLongestInKernel = 4096;
/// Splitting a signal gives more, to fill the vectors; below this length that does not pay.
constexpr int64_t kShortestSplit = 256;
constexpr int64_t kFewestSignals = 4;
/// Up to this prime, plain sums are cheaper than Bluestein's three transforms of twice the length.
constexpr int64_t kLargestRadix = 127;

/// exp(sign 2 pi i turn(row, column) / n), as [rows, columns].
Complex phases(Value like, int64_t rows, int64_t columns, int64_t n, int sign, const auto& turn) {
  check_table_size(rows * columns);
  const auto cosines = core::Tensor::uninitialized(DType::float64, {rows, columns});
  const auto sines = cosines.clone();
  for (int64_t i = 0; i < rows * columns; ++i) {
    const auto [cosine, sine] = unit_turn(turn(i / columns, i % columns), n);
    cosines.elements<double>()[static_cast<size_t>(i)] = cosine;
    sines.elements<double>()[static_cast<size_t>(i)] = sign * sine;
  }
  return {constant(like.graph(), cosines.converted(like.dtype())),
          constant(like.graph(), sines.converted(like.dtype()))};
}

bool has_small_factors(int64_t n) {
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    while (n % radix == 0) n /= radix;
  }
  return n == 1;
}

/// The largest that is at most the root of n.
int64_t middle_factor(int64_t n) {
  auto factor = static_cast<int64_t>(std::sqrt(static_cast<double>(n)));
  while (n % factor != 0) --factor;
  return factor;
}

Complex transform(const Complex& x, int sign, int64_t kept);

/// j k = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution, which may have any length.
Complex by_bluestein(const Complex& x, int sign, int64_t kept) {
  const int64_t n = x.real.size(1);
  // Three, four or five times a power of two.
  const auto unit = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(n + kept) / 3));
  const int64_t length = round_up(n + kept - 1, unit);
  const Complex chirp =
      phases(x.real, 1, n, 2 * n, sign, [](int64_t /*row*/, int64_t j) { return j * j; });
  const Complex filter = each_part(conjugate(chirp), [&](Value part) {
    return (pad(slice(part, 1, 0, kept), 1, length, 0) +
            pad(slice(part, 1, 1, n - 1), 1, length, length - 1, -1)) /
           length;
  });
  const Complex product =
      transform(with_length(x * chirp, 1, length), -1, length) * transform(filter, -1, length);
  return transform(product, 1, kept) * with_length(chirp, 1, kept);
}

/// With n = r m, j = j1 m + j2 and k = k1 + r k2: transforms of length r over j1, a turn by
/// j2 k1 / n, and transforms of length m over j2.
Complex by_splitting(const Complex& x, int sign, int64_t kept, int64_t r) {
  const int64_t signals = x.real.size(0);
  const int64_t m = x.real.size(1) / r;
  const auto flipped = [&](const Complex& z, int64_t rows, int64_t columns, const Shape& shape) {
    return each_part(z, [&](Value part) {
      return reshape(transposed(reshape(part, {signals, rows, columns})), shape);
    });
  };
  const Complex inner =
      flipped(transform(flipped(x, r, m, {signals * m, r}), sign, r), m, r, {signals, r, m});
  const Complex turned = each_part(inner * phases(x.real, r, m, r * m, sign, std::multiplies()),
                                   [&](Value part) { return reshape(part, {signals * r, m}); });
  const int64_t count = ceil_div(kept, r);
  return with_length(flipped(transform(turned, sign, count), r, count, {signals, count * r}), 1,
                     kept);
}

/// For float64, which the kernel lacks.
Complex by_sums(const Complex& x, int sign, int64_t kept) {
  const int64_t n = x.real.size(1);
  const Complex terms = each_part(x, [](Value part) { return unsqueeze(part, 1); }) *
                        phases(x.real, kept, n, n, sign, std::multiplies());
  return each_part(terms, [](Value part) { return squeeze(sum(part, {2}), 2); });
}

Complex transform(const Complex& x, int sign, int64_t kept) {
  const int64_t n = x.real.size(1);
  if (!has_small_factors(n)) return by_bluestein(x, sign, kept);
  const int64_t r = middle_factor(n);
  if (x.real.dtype() == DType::float64)
    return r < 3 ? by_sums(x, sign, kept) : by_splitting(x, sign, kept, r);
  if (n > (x.real.size(0) < kFewestSignals ? kShortestSplit : kLongestInKernel))
    return by_splitting(x, sign, kept, r);
  const Value y =
      graph::fourier(x.imaginary ? Values{x.real, x.imaginary} : Values{x.real}, sign, kept);
  return {slice_at(y, 0, 0), slice_at(y, 0, 1)};
}

}  // namespace

Complex fourier(const Complex& x, int64_t axis, int sign, int64_t kept, double scale) {
  const int64_t n = x.real.size(axis);
  expect(n > 0, "a transform needs at least one point");
  Shape shape = move_axis(x.real, axis, -1).shape();
  const Complex rows = each_part(
      x, [&](Value part) { return reshape(move_axis(part, axis, -1), {part.size() / n, n}); });
  shape.back() = kept;
  return each_part(transform(rows, sign, kept), [&](Value part) {
    return move_axis(reshape(scale == 1 ? part : part * scale, shape), -1, axis);
  });
}

Value real_fourier(const Complex& x, int64_t axis, int sign, int64_t length, double scale) {
  expect(length > 0, "a transform needs at least one point");
  // Each term but the first, and the middle one of an even length, stands for its mirror image too.
  const Value k = iota(x.real.graph(), length / 2 + 1);
  const Value counts = where(logical_and(k > 0, k * 2 < length), 2, 1);
  const Complex half = with_length(x, axis, k.size());
  const Complex weighted = half * Complex{along(counts, half.real, axis)};
  return fourier(with_length(weighted, axis, length), axis, sign, length, scale).real;
}

Complex with_length(const Complex& x, int64_t axis, int64_t length) {
  return each_part(
      x, [&](Value part) { return pad_with_zeros(part, axis, 0, length - part.size(axis)); });
}

}  // namespace penlight::aten
