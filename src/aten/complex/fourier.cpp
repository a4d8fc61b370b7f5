// Within this file, signals are the columns of a value [parts, n, signals], with one part or two.
#include "aten/complex/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "aten/complex/complex.h"
#include "aten/formulas.h"
#include "graph/limits.h"
#include "graph/sweep.h"

namespace penlight::aten {
namespace {

/// A stage of radix r costs 8 r operations an element, and a pass over memory about 200.
constexpr int64_t kUsualRadix = 32;
/// Up to this prime, its matrix is cheaper than Bluestein's three transforms of twice the length.
constexpr int64_t kLargestRadix = 127;

/// exp(sign 2 pi i turn(row, column) / n), times the scale, as [rows, columns].
Complex phases(Value like, int64_t rows, int64_t columns, int64_t n, int sign, double scale,
               const auto& turn) {
  check_table_size(rows * columns);
  const auto cosines = core::Tensor::uninitialized(DType::float64, {rows, columns});
  const auto sines = cosines.clone();
  for (int64_t i = 0; i < rows * columns; ++i) {
    // By quarters, so that multiples of a right angle give exact zeros.
    const int64_t quarters = 4 * (turn(i / columns, i % columns) % n);
    const double angle =
        std::numbers::pi / 2 * static_cast<double>(quarters % n) / static_cast<double>(n);
    const double around[] = {std::cos(angle), std::sin(angle), -std::cos(angle), -std::sin(angle)};
    cosines.elements<double>()[static_cast<size_t>(i)] = scale * around[(4 - quarters / n) % 4];
    sines.elements<double>()[static_cast<size_t>(i)] =
        sign * scale * around[(5 - quarters / n) % 4];
  }
  return {constant(like.graph(), cosines.converted(like.dtype())),
          constant(like.graph(), sines.converted(like.dtype()))};
}

Complex product_phases(Value like, int64_t rows, int64_t columns, int64_t n, int sign,
                       double scale = 1) {
  return phases(like, rows, columns, n, sign, scale, [](int64_t j, int64_t k) { return j * k; });
}

Complex parts_of(Value z) {
  return {slice_at(z, 0, 0), z.size(0) == 2 ? slice_at(z, 0, 1) : Value()};
}

Value stacked(const Complex& x, int64_t axis = 0) {
  const Value real = unsqueeze(x.real, axis);
  return x.imaginary ? concatenate({real, unsqueeze(x.imaginary, axis)}, axis) : real;
}

/// The real matrix [..., 2, rows, parts * columns] that multiplies by the complex one.
Value as_real_matrix(const Complex& m, int64_t parts) {
  if (parts == 1) return stacked(m, -3);
  return stacked({concatenate({m.real, -m.imaginary}, -1), concatenate({m.imaginary, m.real}, -1)},
                 -3);
}

/// The factor of n nearest to the radix of even stages; 1 if n has no small one.
int64_t first_radix(int64_t n) {
  const double size = std::log(static_cast<double>(n));
  const double ideal = size / std::ceil(size / std::log(kUsualRadix + 0.5));
  const auto distance = [&](int64_t radix) {
    return std::abs(std::log(static_cast<double>(radix)) - ideal);
  };
  int64_t best = 1;
  for (int64_t radix = 2; radix <= std::min(n, kLargestRadix); ++radix) {
    if (n % radix == 0 && (best == 1 || distance(radix) < distance(best))) best = radix;
  }
  return best;
}

Value transform(Value z, int sign, int64_t kept, double scale);

/// j k = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution, which may have any length.
Value by_bluestein(Value z, int sign, int64_t kept, double scale) {
  const int64_t n = z.size(1);
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const Complex chirp =
      phases(z, n, 1, 2 * n, sign, 1, [](int64_t j, int64_t /*k*/) { return j * j; });
  const Complex filter = each_part(conjugate(chirp), [&](Value part) {
    return pad(part, 0, length, 0) + pad(slice(part, 0, 1, n - 1), 0, length, length - 1, -1);
  });
  const auto spectrum = [&](const Complex& x) {
    return parts_of(transform(stacked(with_length(x, 0, length)), -1, length, 1));
  };
  const Value product = stacked(spectrum(parts_of(z) * chirp) * spectrum(filter));
  const Value convolved = transform(product, 1, kept, scale / static_cast<double>(length));
  return stacked(parts_of(convolved) * with_length(chirp, 0, kept));
}

/// With n = r m, j = j1 m + j2 and k = k1 + r k2: transforms of length r over j1, a turn by
/// j2 k1 / n, and transforms of length m over j2.
Value transform(Value z, int sign, int64_t kept, double scale) {
  const int64_t parts = z.size(0);
  const int64_t n = z.size(1);
  const int64_t signals = z.size(2);
  const int64_t r = n == 1 ? 1 : first_radix(n);
  const int64_t m = n / r;
  if (r == 1 && n > 1) return by_bluestein(z, sign, kept, scale);
  const Value first =
      as_real_matrix(product_phases(z, m == 1 ? kept : r, r, r, sign, scale), parts);
  const Value columns = reshape(z, {parts * r, m * signals});
  if (m == 1)
    return reshape(matmul(reshape(first, {2 * kept, parts * r}), columns), {2, kept, signals});

  const int64_t rows = ceil_div(kept, r);
  constexpr int64_t kFewestSignals = 16;
  Value y;
  if (m <= kUsualRadix && signals >= kFewestSignals) {
    // Each k1 has a matrix of its own, which holds the turn: no pass lies between the products.
    const Value inner = matmul(reshape(transposed(first, 0, 1), {2 * r, parts * r}), columns);
    const Complex second = each_part(product_phases(z, rows * r, m, n, sign), [&](Value part) {
      return transposed(reshape(part, {rows, r, m}), 0, 1);
    });
    y = matmul(reshape(as_real_matrix(second, 2), {r, 2 * rows, 2 * m}),
               reshape(inner, {r, 2 * m, signals}));
    y = permute(reshape(y, {r, 2, rows, signals}), {1, 2, 0, 3});
  } else {
    const Value inner =
        reshape(matmul(reshape(first, {2 * r, parts * r}), columns), {2, r, m, signals});
    const Complex turns =
        each_part(product_phases(z, r, m, n, sign), [](Value part) { return unsqueeze(part, -1); });
    y = transform(reshape(transposed(stacked(parts_of(inner) * turns), 1, 2), {2, m, r * signals}),
                  sign, rows, 1);
  }
  return slice(reshape(y, {2, rows * r, signals}), 1, 0, kept);
}

}  // namespace

Complex fourier(const Complex& x, int64_t axis, int sign, int64_t kept, double scale) {
  const int64_t n = x.real.size(axis);
  expect(n > 0, "a transform needs at least one point");
  Shape shape = move_axis(x.real, axis, 0).shape();
  const Complex columns = each_part(
      x, [&](Value part) { return reshape(move_axis(part, axis, 0), {n, part.size() / n}); });
  shape[0] = kept;
  return each_part(parts_of(transform(stacked(columns), sign, kept, scale)),
                   [&](Value part) { return move_axis(reshape(part, shape), 0, axis); });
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
