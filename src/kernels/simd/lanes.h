// Vector operations that Highway lacks, or offers only at a price in size.
#pragma once

#include "kernels/simd/simd.h"

// Without masked memory operations, part of a vector takes a ladder of branches, which is too long
// to repeat in every loop.
#if HWY_TARGET <= HWY_AVX3
#define PENLIGHT_PARTIAL HWY_INLINE
#else
#define PENLIGHT_PARTIAL HWY_NOINLINE
#endif

namespace penlight::kernels::PENLIGHT_KERNEL_SET {

using Integers = hn::RebindToSigned<Floats>;
using Words = hn::RebindToUnsigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;

constexpr Integers kIntegers;
constexpr Words kWords;
constexpr Bytes kBytes;
constexpr float kInfinity = __builtin_inff();

static HWY_INLINE Vector splat(float x) { return hn::Set(kFloats, x); }

/// The first `count` lanes; the others are zero.
[[maybe_unused]] static PENLIGHT_PARTIAL Vector load_first(const float* from, ptrdiff_t count) {
  return hn::LoadN(kFloats, from, static_cast<size_t>(count));
}

[[maybe_unused]] static PENLIGHT_PARTIAL void store_first(Vector x, float* to, ptrdiff_t count) {
  store_part(x, to, static_cast<size_t>(count));
}

// The extremes, which are NaN if either operand is. x86 gives the second operand in that case.
#if HWY_ARCH_ARM
static HWY_INLINE Vector maximum(Vector a, Vector b) { return Vector(vmaxq_f32(a.raw, b.raw)); }
static HWY_INLINE Vector minimum(Vector a, Vector b) { return Vector(vminq_f32(a.raw, b.raw)); }
static HWY_INLINE Vector clamped(Vector x, Vector lowest, Vector highest) {
  return minimum(highest, maximum(lowest, x));
}
#else
/// For limits that are not NaN.
static HWY_INLINE Vector clamped(Vector x, Vector lowest, Vector highest) {
  return hn::Min(highest, hn::Max(lowest, x));
}
static HWY_INLINE Vector maximum(Vector a, Vector b) {
  return hn::IfThenElse(hn::Eq(a, a), hn::Max(a, b), a);
}
static HWY_INLINE Vector minimum(Vector a, Vector b) {
  return hn::IfThenElse(hn::Eq(a, a), hn::Min(a, b), a);
}
#endif

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
