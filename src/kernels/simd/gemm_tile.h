// A tile of sums that stays in registers while the depth loops run.
#pragma once

#include "kernels/gemm_tiles.h"
#include "kernels/simd/simd.h"

// An array lives in registers only if every loop over it is unrolled.
#define PENLIGHT_UNROLLED _Pragma("GCC unroll 24")

namespace penlight::kernels::PENLIGHT_KERNEL_SET {

constexpr int kVectorRegisters = HWY_ARCH_ARM_A64 || kLanes == 16 ? 32 : 16;

static HWY_INLINE Vector load_first(const float* source, int count) {
  return count == kLanes ? hn::LoadU(kFloats, source)
                         : hn::LoadN(kFloats, source, static_cast<size_t>(count));
}

static HWY_INLINE void store_first(Vector values, float* target, int count) {
  if (count == kLanes) {
    hn::StoreU(values, kFloats, target);
  } else {
    hn::StoreN(values, kFloats, target, static_cast<size_t>(count));
  }
}

/// Writes or adds `sums` to the rows `c + rows[...]`, whose last vector has `last` elements.
template <int kRows, int kVectors>
static HWY_INLINE void store_tile(const Vector (&sums)[kRows][kVectors], float* c,
                                  const ptrdiff_t* rows, int last, bool accumulates) {
  PENLIGHT_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    float* target = c + rows[row];
    PENLIGHT_UNROLLED
    for (int v = 0; v < kVectors; ++v, target += kLanes) {
      const int count = v == kVectors - 1 ? last : kLanes;
      Vector sum = sums[row][v];
      if (accumulates) sum = hn::Add(sum, load_first(target, count));
      store_first(sum, target, count);
    }
  }
}

/// Computes the tile whose rows start at `first_row` and whose columns start at `column`.
/// `Operands` says how the factors are loaded.
template <int kRows, int kVectors, class Operands>
static HWY_INLINE void compute_tile(const Tiles& tiles, int first_row, int column, int last,
                                    Operands operands) {
  const float* a[kRows];
  Vector sums[kRows][kVectors];
  PENLIGHT_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    a[row] = tiles.a + tiles.a_rows[first_row + row] + column;
    PENLIGHT_UNROLLED
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(kFloats);
  }

  const TileLoop& outer = tiles.depth[0];
  const TileLoop& middle = tiles.depth[1];
  const TileLoop inner = tiles.depth[2];
  for (ptrdiff_t i = 0; i < outer.count; ++i) {
    ptrdiff_t j = 0;
    do {
      ptrdiff_t at = i * outer.a_step + j * middle.a_step;
      const float* b = tiles.b + column + i * outer.b_step + j * middle.b_step;
      ptrdiff_t remaining = inner.count;
      do {
        // Hides the index from the optimiser, which would otherwise advance each row's pointer.
        asm("" : "+r"(at));
        Vector right[kVectors];
        PENLIGHT_UNROLLED
        for (int v = 0; v < kVectors; ++v) right[v] = operands.right(b, v);
        PENLIGHT_UNROLLED
        for (int row = 0; row < kRows; ++row) {
          PENLIGHT_UNROLLED
          for (int v = 0; v < kVectors; ++v) {
            sums[row][v] = hn::MulAdd(operands.left(a[row] + at, v), right[v], sums[row][v]);
          }
        }
        at += inner.a_step;
        b += inner.b_step;
      } while (--remaining != 0);
    } while (++j < middle.count);
  }
  store_tile(sums, tiles.c + column, tiles.c_rows + first_row, last, tiles.accumulates);
}

/// The family of `Tile<1>::run` to `Tile<kRows>::run`.
template <template <int> class Tile, int kRows>
static constexpr TileFamily make_family() {
  TileFamily family;
  if constexpr (kRows > 0) {
    family = make_family<Tile, kRows - 1>();
    family.of_height[family.rows++] = Tile<kRows>::run;
  }
  return family;
}

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
