// Each set's way to add products of levels and weights to 32-bit sums. None adds two products in
// 16 bits, as x86's `pmaddubsw` would: 2 * 255 * 127 does not fit.
//
// `add_products` takes kDepthStep levels from each row, and their weights from a panel.
#pragma once

#include "kernels/integer/simd/levels.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

#if HWY_ARCH_X86

constexpr int kDepthStep = 4;
using Halves = hn::Repartition<int16_t, Floats>;
constexpr Halves kHalves;

template <class Byte>
HWY_INLINE hn::Vec<Halves> load_halves(const Byte* from) {
  return hn::PromoteTo(kHalves, hn::LoadU(hn::Rebind<Byte, Halves>(), from));
}

// In assembly, because g++ 12 copies the sums to another register around the intrinsics.
#if defined(__AVX512VNNI__)
#define PENLIGHT_VNNI(instruction, sums, a, b) \
  asm(instruction " %2, %1, %0" : "+v"((sums).raw) : "v"((a).raw), "v"((b).raw))
constexpr int kTileRows = 6;
constexpr int kTileVectors = 4;
#elif defined(__AVXVNNI__)
#define PENLIGHT_VNNI(instruction, sums, a, b) \
  asm("%{vex%} " instruction " %2, %1, %0" : "+x"((sums).raw) : "x"((a).raw), "x"((b).raw))
constexpr int kTileRows = 6;
constexpr int kTileVectors = 2;
#else
#define PENLIGHT_WIDE_LEVELS
constexpr int kTileRows = 6;
constexpr int kTileVectors = 2;
#endif

/// Each lane of a and b holds two int16; both of their products are added.
HWY_INLINE void add_pairs(Sums& sums, Sums a, Sums b) {
#ifdef PENLIGHT_VNNI
  PENLIGHT_VNNI("vpdpwssd", sums, a, b);
#elif defined(__AVX2__)
  // A tile has one register to spare, and g++ would want more.
  __m256i products;
  asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
               : "+x"(sums.raw), "=&x"(products)
               : "x"(a.raw), "x"(b.raw));
#else
  sums = hn::Add(
      sums, hn::WidenMulPairwiseAdd(kIntegers, hn::BitCast(kHalves, a), hn::BitCast(kHalves, b)));
#endif
}

#ifdef PENLIGHT_VNNI

constexpr int kInterleave = 4;

template <int kRows, int kVectors>
HWY_INLINE void add_products(Sums (&sums)[kRows][kVectors], const Level* rows, ptrdiff_t stride,
                             const int8_t* panel) {
  Sums weights[kVectors];
  PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v < kVectors; ++v) {
    weights[v] = hn::LoadU(kIntegers, reinterpret_cast<const int32_t*>(panel) + v * kLanes);
  }
  PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
    int32_t quad = 0;
    __builtin_memcpy(&quad, rows + row * stride, sizeof quad);
    const Sums levels = hn::Set(kIntegers, quad);
    PENLIGHT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      PENLIGHT_VNNI("vpdpbusd", sums[row][v], levels, weights[v]);
    }
  }
}

#else

constexpr int kInterleave = 2;

/// The rows hold int16, so a pair of levels is broadcast by its load alone.
template <int kRows, int kVectors>
HWY_INLINE void add_products(Sums (&sums)[kRows][kVectors], const int16_t* rows, ptrdiff_t stride,
                             const int8_t* panel) {
  PENLIGHT_UNROLLED for (ptrdiff_t k = 0; k < kDepthStep; k += kInterleave) {
    Sums weights[kVectors];
    PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v < kVectors; ++v) {
      weights[v] = hn::BitCast(kIntegers, load_halves(panel + (k * kVectors + 2 * v) * kLanes));
    }
    PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
      int32_t pair = 0;
      __builtin_memcpy(&pair, rows + row * stride + k, sizeof pair);
      const Sums levels = hn::Set(kIntegers, pair);
      PENLIGHT_UNROLLED for (int v = 0; v < kVectors; ++v) {
        add_pairs(sums[row][v], levels, weights[v]);
      }
    }
  }
}

/// Two taps of a depthwise filter in one product. Interleaving works within 128 bits, so the sums
/// are in the order that `swap_middle` gives.
HWY_INLINE void add_two_taps(Sums (&sums)[2], hn::Vec<Halves> first, hn::Vec<Halves> second,
                             hn::Vec<Halves> first_weights, hn::Vec<Halves> second_weights) {
  add_pairs(sums[0], hn::BitCast(kIntegers, hn::InterleaveLower(kHalves, first, second)),
            hn::BitCast(kIntegers, hn::InterleaveLower(kHalves, first_weights, second_weights)));
  add_pairs(sums[1], hn::BitCast(kIntegers, hn::InterleaveUpper(kHalves, first, second)),
            hn::BitCast(kIntegers, hn::InterleaveUpper(kHalves, first_weights, second_weights)));
}

HWY_INLINE void swap_middle(Sums (&sums)[2]) {
  if constexpr (kLanes == 8) {
    const Sums lower = hn::ConcatLowerLower(kIntegers, sums[1], sums[0]);
    sums[1] = hn::ConcatUpperUpper(kIntegers, sums[1], sums[0]);
    sums[0] = lower;
  }
}

#endif

/// Multiplies neighbouring channels, each by its own weight.
template <int kVectors>
HWY_INLINE void add_channels(Sums (&sums)[kVectors], const Level* pixel, const int16_t* weights) {
  PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v < kVectors; ++v) {
    // The upper half of a level's lane is zero, so that of the weight's does not count.
    const auto narrow = hn::LoadU(hn::Rebind<int16_t, Floats>(), weights + v * kLanes);
    add_pairs(sums[v], load_levels(pixel + v * kLanes), hn::PromoteTo(kIntegers, narrow));
  }
}

#else

constexpr int kDepthStep = 8;
constexpr int kTileRows = 4;
constexpr int kTileVectors = HWY_ARCH_ARM_A64 ? 4 : 2;

#if defined(PENLIGHT_I8MM)

constexpr int kInterleave = 8;

/// `smmla` gives a 2x2 block. While a tile is summed, sums[r][v] holds the first two of vector v's
/// columns for rows r and r + 1, and sums[r + 1][v] the other two. This swap goes either way.
template <int kRows, int kVectors>
HWY_INLINE void swap_blocks(Sums (&sums)[kRows][kVectors]) {
  PENLIGHT_UNROLLED for (int row = 0; row + 1 < kRows; row += 2) {
    PENLIGHT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      const Sums upper = sums[row][v];
      sums[row][v] = hn::ConcatLowerLower(kIntegers, sums[row + 1][v], upper);
      sums[row + 1][v] = hn::ConcatUpperUpper(kIntegers, sums[row + 1][v], upper);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void add_products(Sums (&sums)[kRows][kVectors], const Level* rows, ptrdiff_t stride,
                             const int8_t* panel) {
  PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v < kVectors; ++v) {
    const int8x16_t left = vld1q_s8(panel + 32 * v);
    const int8x16_t right = vld1q_s8(panel + 32 * v + 16);
    if constexpr (kRows == 1) {
      const int8x16_t twice = vcombine_s8(vld1_s8(rows), vld1_s8(rows));
      const int32x4_t none = vdupq_n_s32(0);
      sums[0][v].raw = vaddq_s32(
          sums[0][v].raw, vpaddq_s32(vdotq_s32(none, twice, left), vdotq_s32(none, twice, right)));
    }
    PENLIGHT_UNROLLED for (int row = 0; row + 1 < kRows; row += 2) {
      const int8x16_t pair =
          vcombine_s8(vld1_s8(rows + row * stride), vld1_s8(rows + (row + 1) * stride));
      sums[row][v].raw = vmmlaq_s32(sums[row][v].raw, pair, left);
      sums[row + 1][v].raw = vmmlaq_s32(sums[row + 1][v].raw, pair, right);
    }
  }
}

#elif defined(PENLIGHT_DOTPROD)

constexpr int kInterleave = 4;

template <int kRows, int kVectors>
HWY_INLINE void add_products(Sums (&sums)[kRows][kVectors], const Level* rows, ptrdiff_t stride,
                             const int8_t* panel) {
  PENLIGHT_UNROLLED for (ptrdiff_t v = 0; v < kVectors; ++v) {
    const int8x16_t first = vld1q_s8(panel + 16 * v);
    const int8x16_t second = vld1q_s8(panel + 16 * (kVectors + v));
    PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
      const int8x8_t levels = vld1_s8(rows + row * stride);
      int32x4_t& total = sums[row][v].raw;
      total = vdotq_lane_s32(vdotq_lane_s32(total, first, levels, 0), second, levels, 1);
    }
  }
}

#else

constexpr int kInterleave = 1;

/// Adds the products of level kStep of each row, and of those after it.
template <int kStep, int kRows, int kVectors>
HWY_INLINE void add_steps(Sums (&sums)[kRows][kVectors], const int16x8_t (&levels)[kRows],
                          const int8_t* panel) {
  PENLIGHT_UNROLLED for (int v = 0; v < kVectors; ++v) {
    // A load of eight weights serves two vectors, in this step or in the next.
    const ptrdiff_t position = kStep * kVectors + v;
    const int16x8_t eight = vmovl_s8(vld1_s8(panel + position / 2 * 8));
    const int16x4_t weights = position % 2 == 0 ? vget_low_s16(eight) : vget_high_s16(eight);
    PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
      const int16x4_t four = kStep < 4 ? vget_low_s16(levels[row]) : vget_high_s16(levels[row]);
      sums[row][v].raw = vmlal_lane_s16(sums[row][v].raw, weights, four, kStep % 4);
    }
  }
  if constexpr (kStep + 1 < kDepthStep) add_steps<kStep + 1>(sums, levels, panel);
}

template <int kRows, int kVectors>
HWY_INLINE void add_products(Sums (&sums)[kRows][kVectors], const Level* rows, ptrdiff_t stride,
                             const int8_t* panel) {
  int16x8_t levels[kRows];
  PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
    levels[row] = vmovl_s8(vld1_s8(rows + row * stride));
  }
  add_steps<0>(sums, levels, panel);
}

#endif

/// Multiplies neighbouring channels, each by its own weight.
HWY_INLINE void add_channels(Sums (&sums)[2], const Level* pixel, const int16_t* weights) {
  const int16x8_t levels = vmovl_s8(vld1_s8(pixel));
  const int16x8_t eight = vld1q_s16(weights);
  sums[0].raw = vmlal_s16(sums[0].raw, vget_low_s16(levels), vget_low_s16(eight));
  sums[1].raw = vmlal_s16(sums[1].raw, vget_high_s16(levels), vget_high_s16(eight));
}

HWY_INLINE void add_channels(Sums (&sums)[1], const Level* pixel, const int16_t* weights) {
  sums[0].raw = vmlal_s16(sums[0].raw, vmovn_s32(load_levels(pixel).raw), vld1_s16(weights));
}

#endif

#ifdef PENLIGHT_WIDE_LEVELS
using RowLevel = int16_t;
#else
using RowLevel = Level;
#endif

#if !defined(PENLIGHT_I8MM)
/// In the other sets, each vector of a tile holds one row's sums all along.
template <int kRows, int kVectors>
HWY_INLINE void swap_blocks(Sums (& /*sums*/)[kRows][kVectors]) {}
#endif

}  // namespace
}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
