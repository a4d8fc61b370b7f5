// Vectors of levels, and the rounding of results to them. The rules of kernels/simd/simd.h apply.
#pragma once

#include "kernels/integer/micro_kernels.h"
#include "kernels/simd/lanes.h"

// The loops over a tile's registers must be unrolled, or the tile lives in memory.
#define PENLIGHT_UNROLLED _Pragma("GCC unroll 16")

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

using Sums = hn::Vec<Integers>;
using Levels = hn::Rebind<Level, Floats>;
constexpr Levels kLevels;

HWY_INLINE Sums load_levels(const Level* from) {
  return hn::PromoteTo(kIntegers, hn::LoadU(kLevels, from));
}

HWY_INLINE hn::Vec<Levels> low_bytes(Sums x) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return {_mm512_maskz_cvtepi32_epi8(0xFFFF, x.raw)};  // Highway takes two shuffles
#else
  return hn::BitCast(kLevels, hn::TruncateTo(kBytes, hn::BitCast(kWords, x)));
#endif
}

class Rounder {
 public:
  explicit Rounder(const Rounding& rounding)
      : lowest_(splat(static_cast<float>(rounding.lowest - rounding.zero))),
        highest_(splat(static_cast<float>(rounding.highest - rounding.zero))),
        zero_(hn::Set(kIntegers, rounding.zero - kShiftBits)) {}

  HWY_INLINE Sums operator()(Vector x) const {
    // Floats near 1.5 * 2^23 are whole numbers, so this sum rounds, and ends in the integer's bits.
    const Vector rounded = hn::Add(hn::Min(at_least_lowest(x), highest_), splat(0x1.8p23F));
    return hn::Add(hn::BitCast(kIntegers, rounded), zero_);
  }

 private:
  /// Those of 1.5 * 2^23.
  static constexpr int32_t kShiftBits = 0x4B400000;

  HWY_INLINE Vector at_least_lowest(Vector x) const {
#if HWY_ARCH_X86
    return hn::Max(x, lowest_);  // the second operand, if either is NaN
#elif HWY_ARCH_ARM_A64
    return Vector(vmaxnmq_f32(x.raw, lowest_.raw));
#else
    return hn::IfThenElse(hn::Gt(x, lowest_), x, lowest_);
#endif
  }

  Vector lowest_;
  Vector highest_;
  Sums zero_;
};

PENLIGHT_PARTIAL void store_first_levels(Sums x, Level* to, ptrdiff_t count) {
  hn::StoreN(low_bytes(x), kLevels, to, static_cast<size_t>(count));
}

/// Stores `count` levels: all of the vectors but the last, and some or all of that.
template <int kVectors>
HWY_INLINE void store_levels(const Sums (&x)[kVectors], Level* to, ptrdiff_t count) {
#if HWY_ARCH_ARM
  if (kVectors % 2 == 0 && count == kVectors * kLanes) {
    PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v + 1 < kVectors; v += 2) {
      vst1_s8(to + v * kLanes,
              vmovn_s16(vcombine_s16(vmovn_s32(x[v].raw), vmovn_s32(x[v + 1].raw))));
    }
    return;
  }
#elif HWY_TARGET == HWY_AVX2
  if constexpr (kVectors == 2) {
    if (count == kVectors * kLanes) {
      // Packing works within 128 bits, and the shuffle undoes the order that it leaves.
      const __m256i halves = _mm256_packs_epi32(x[0].raw, x[1].raw);
      const __m128i bytes =
          _mm_packus_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
      return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_shuffle_epi32(bytes, 0xD8));
    }
  }
#endif
  constexpr ptrdiff_t kLast = (kVectors - 1) * kLanes;
  PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v < kVectors - 1; ++v) {
    hn::StoreU(low_bytes(x[v]), kLevels, to + v * kLanes);
  }
  if (count == kVectors * kLanes) {
    hn::StoreU(low_bytes(x[kVectors - 1]), kLevels, to + kLast);
  } else {
    store_first_levels(x[kVectors - 1], to + kLast, count - kLast);
  }
}

/// The factors and biases of neighbouring channels.
template <int kVectors>
class Scaler {
 public:
  Scaler(const Destination& to, ptrdiff_t channel) {
    PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v < kVectors; ++v) {
      factors_[v] = hn::LoadU(kFloats, to.factors + channel + v * kLanes);
      biases_[v] = hn::LoadU(kFloats, to.biases + channel + v * kLanes);
    }
  }

  HWY_INLINE void store(const Sums (&sums)[kVectors], const Rounder& rounder, Level* to,
                        ptrdiff_t count) const {
    Sums levels[kVectors];
    PENLIGHT_UNROLLED for (int v = 0; v < kVectors; ++v) levels[v] = rounder(scaled(sums, v));
    store_levels(levels, to, count);
  }

  HWY_INLINE void store(const Sums (&sums)[kVectors], float* to, ptrdiff_t count) const {
    PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v < kVectors - 1; ++v) {
      hn::StoreU(scaled(sums, v), kFloats, to + v * kLanes);
    }
    constexpr ptrdiff_t kLast = (kVectors - 1) * kLanes;
    store_first(scaled(sums, kVectors - 1), to + kLast, count - kLast);
  }

 private:
  HWY_INLINE Vector scaled(const Sums (&sums)[kVectors], ptrdiff_t v) const {
    return hn::Add(hn::Mul(hn::ConvertTo(kFloats, sums[v]), factors_[v]), biases_[v]);
  }

  Vector factors_[kVectors];
  Vector biases_[kVectors];
};

/// Turns rows of sums in memory into the results of `count` channels.
template <int kVectors>
HWY_NOINLINE void finish_rows(const Destination& to, const Sums (*sums)[kVectors],
                              ptrdiff_t first_row, ptrdiff_t rows, ptrdiff_t channel,
                              ptrdiff_t count) {
  const Scaler<kVectors> scaler(to, channel);
  const ptrdiff_t stride = to.stride;
  const ptrdiff_t offset = first_row * stride + channel;
  if (to.is_float) {
    float* const floats = static_cast<float*>(to.output) + offset;
    for (ptrdiff_t row = 0; row < rows; ++row)
      scaler.store(sums[row], floats + row * stride, count);
    return;
  }
  const Rounder rounder(to.rounding);
  Level* const levels = static_cast<Level*>(to.output) + offset;
  for (ptrdiff_t row = 0; row < rows; ++row) {
    scaler.store(sums[row], rounder, levels + row * stride, count);
  }
}

/// The same for a tile in registers, whose vectors are all whole.
template <int kRows, int kVectors>
HWY_INLINE void finish_tile(const Destination& to, const Rounder& rounder,
                            const Sums (&sums)[kRows][kVectors], ptrdiff_t first_row,
                            ptrdiff_t channel) {
  constexpr ptrdiff_t kWidth = ptrdiff_t{kVectors} * kLanes;
  if (to.is_float) {
    // Copies, so that the originals need no address.
    Sums copy[kRows][kVectors];
    PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
      PENLIGHT_UNROLLED for (int v = 0; v < kVectors; ++v) copy[row][v] = sums[row][v];
    }
    return finish_rows(Destination(to), copy, first_row, kRows, channel, kWidth);
  }
  const Scaler<kVectors> scaler(to, channel);
  Level* const levels = static_cast<Level*>(to.output) + first_row * to.stride + channel;
  PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
    scaler.store(sums[row], rounder, levels + row * to.stride, kWidth);
  }
}

}  // namespace
}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
