#include "kernels/fourier/butterflies.h"

#include "kernels/elementwise/simd/strided_copy.h"
#include "kernels/simd/lanes.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

struct Point {
  Vector real;
  Vector imaginary;
};

HWY_INLINE Point operator+(Point a, Point b) {
  return {hn::Add(a.real, b.real), hn::Add(a.imaginary, b.imaginary)};
}
HWY_INLINE Point operator-(Point a, Point b) {
  return {hn::Sub(a.real, b.real), hn::Sub(a.imaginary, b.imaginary)};
}
HWY_INLINE Point operator*(Point a, Vector b) {
  return {hn::Mul(a.real, b), hn::Mul(a.imaginary, b)};
}
HWY_INLINE Point operator*(Point a, Point b) {
  return {hn::NegMulAdd(a.imaginary, b.imaginary, hn::Mul(a.real, b.real)),
          hn::MulAdd(a.imaginary, b.real, hn::Mul(a.real, b.imaginary))};
}
HWY_INLINE Point times_i(Point a) { return {hn::Neg(a.imaginary), a.real}; }

HWY_INLINE Point load(const float* points, ptrdiff_t i) {
  return {hn::Load(kFloats, points + 2 * i * kLanes),
          hn::Load(kFloats, points + (2 * i + 1) * kLanes)};
}
HWY_INLINE void store(Point x, float* points, ptrdiff_t i) {
  hn::Store(x.real, kFloats, points + 2 * i * kLanes);
  hn::Store(x.imaginary, kFloats, points + (2 * i + 1) * kLanes);
}
HWY_INLINE Point turn(Turns turns, ptrdiff_t k) {
  return {splat(turns.pairs[2 * k]), splat(turns.pairs[2 * k + 1])};
}

/// A radix of 0 stands for any odd one.
template <ptrdiff_t kRadix>
void pass_of(const FourierPass& pass, Turns turns, const float* HWY_RESTRICT from,
             float* HWY_RESTRICT to) {
  const ptrdiff_t radix = kRadix != 0 ? kRadix : pass.radix;
  const ptrdiff_t groups = pass.groups;
  const ptrdiff_t run = pass.run;
  const ptrdiff_t root = turns.count / radix;
  for (ptrdiff_t p = 0, twist = 0; p < groups; ++p, twist += root / groups) {
    for (ptrdiff_t q = 0; q < run; ++q) {
      const auto in = [&](ptrdiff_t t) { return load(from, (t * groups + p) * run + q); };
      const auto out = [&](ptrdiff_t u, Point y) {
        store(u == 0 ? y : y * turn(turns, u * twist), to, (p * radix + u) * run + q);
      };
      if constexpr (kRadix == 2) {
        out(0, in(0) + in(1));
        out(1, in(0) - in(1));
      } else if constexpr (kRadix == 4) {
        const Point quarter = times_i((in(1) - in(3)) * turn(turns, root).imaginary);
        out(0, (in(0) + in(2)) + (in(1) + in(3)));
        out(1, (in(0) - in(2)) + quarter);
        out(2, (in(0) + in(2)) - (in(1) + in(3)));
        out(3, (in(0) - in(2)) - quarter);
      } else {
        // Terms t and radix - t have one cosine and opposite sines, and so have results.
        Point total = in(0);
        for (ptrdiff_t u = 1; 2 * u < radix; ++u) {
          total = total + (in(u) + in(radix - u));
          Point even = in(0);
          Point odd = {hn::Zero(kFloats), hn::Zero(kFloats)};
          for (ptrdiff_t t = 1, k = u; 2 * t < radix; ++t, k += k + u < radix ? u : u - radix) {
            const Point w = turn(turns, k * root);
            even = even + (in(t) + in(radix - t)) * w.real;
            odd = odd + (in(t)-in(radix - t)) * w.imaginary;
          }
          out(u, even + times_i(odd));
          out(radix - u, even - times_i(odd));
        }
        out(0, total);
      }
    }
  }
}

void pass(const FourierPass& pass, Turns turns, const float* from, float* to) {
  const auto function = pass.radix == 2   ? pass_of<2>
                        : pass.radix == 4 ? pass_of<4>
                        : pass.radix == 5 ? pass_of<5>
                                          : pass_of<0>;
  function(pass, turns, from, to);
}

/// With z the transform of the n / 2 pairs, and m the conjugate of z[-k]:
///
///   y[k] = (z[k] + m) / 2 - i w^(k / n) (z[k] - m) / 2
void unfold(Turns turns, const float* from, float* to, ptrdiff_t kept) {
  const ptrdiff_t half = turns.count / 2;
  for (ptrdiff_t k = 0; k < kept; ++k) {
    const ptrdiff_t place = k < half ? k : k - half;
    const Point z = load(from, place);
    Point mirror = load(from, place == 0 ? 0 : half - place);
    mirror.imaginary = hn::Neg(mirror.imaginary);
    store((z + mirror - times_i((z - mirror) * turn(turns, k))) * splat(0.5F), to, k);
  }
}

void transpose(const float* from, ptrdiff_t from_stride, float* to, ptrdiff_t to_stride,
               ptrdiff_t rows, ptrdiff_t columns) {
  copy_matrix({const_cast<float*>(from), from_stride, 1}, {to, 1, to_stride}, rows, columns);
}

}  // namespace

constinit const Butterflies butterflies = {kLanes, pass, unfold, transpose};

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
