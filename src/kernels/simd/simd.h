// What every file in this folder starts from. Each is compiled once for each instruction set, into
// the namespace that PENLIGHT_KERNEL_SET names.
//
// The linker keeps one copy of an inline function, and might hand an old CPU the newest set's. So
// code here lives in an unnamed namespace and calls only Highway, whose functions are static:
// nothing from std:: or core/. A table is `constinit`, so that no code runs to initialise it.
#pragma once

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

namespace penlight::kernels::PENLIGHT_KERNEL_SET {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

constexpr Floats kFloats;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));

/// Stores the first `count` lanes, up to all.
static HWY_INLINE void store_part(Vector x, float* to, size_t count) {
#if HWY_TARGET == HWY_AVX2
  if (count == kLanes) return hn::StoreU(x, kFloats, to);
  // A masked store takes some 40 operations on the AMD cores that have no more than AVX2.
  __m128 rest = _mm256_castps256_ps128(x.raw);
  if ((count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(x.raw, 1);
    to += 4;
  }
  if ((count & 2) != 0) {
    _mm_storeu_si64(to, _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
    to += 2;
  }
  if ((count & 1) != 0) _mm_store_ss(to, rest);
#else
  hn::StoreN(x, kFloats, to, count);
#endif
}

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
