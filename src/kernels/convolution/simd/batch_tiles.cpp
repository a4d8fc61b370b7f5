#include "kernels/convolution/batch_tiles.h"

#include "kernels/products/simd/gemm_tile.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

/// Of `vectors` vectors from the image `first` on, less the `skipped` first lanes of each.
HWY_NOINLINE void dot_vectors(const DotTiles& given, ptrdiff_t first, ptrdiff_t vectors,
                              size_t skipped) {
  const DotTiles tiles = given;  // which the stores cannot be thought to change
  const bool is_short = vectors < 4;
  const TileLoop across = {vectors, kLanes, kLanes};
  const Walk walk(
      {tiles.depth[0], is_short ? across : tiles.depth[1], is_short ? tiles.depth[1] : across});
  const auto unwanted = hn::FirstN(kFloats, skipped);
  const float* a[kDotRows];
  PENLIGHT_UNROLLED for (int row = 0; row < kDotRows; ++row) {
    a[row] = tiles.a + tiles.a_rows[row] + first;
  }
  for (ptrdiff_t column = 0; column < tiles.columns; column += kDotColumns) {
    const float* b[kDotColumns];
    Vector sums[kDotColumns][kDotRows];
    PENLIGHT_UNROLLED for (int k = 0; k < kDotColumns; ++k) {
      b[k] = tiles.b + HWY_MIN(column + k, tiles.columns - 1) * tiles.images + first;
      PENLIGHT_UNROLLED for (Vector& sum : sums[k]) sum = hn::Zero(kFloats);
    }
    ptrdiff_t a_at = 0;
    ptrdiff_t b_at = 0;
    const auto advance = [&](const TileLoop& loop) {
      a_at += loop.a_step;
      b_at += loop.b_step;
    };
    for (ptrdiff_t i = walk.outer.count; i > 0; --i, advance(walk.outer)) {
      for (ptrdiff_t j = walk.middle.count; j > 0; --j, advance(walk.middle)) {
        for (ptrdiff_t n = walk.inner.count; n > 0; --n, advance(walk.inner)) {
          forget(a_at);
          forget(b_at);
          Vector right[kDotColumns];
          PENLIGHT_UNROLLED for (int k = 0; k < kDotColumns; ++k) {
            right[k] = hn::LoadU(kFloats, b[k] + b_at);
          }
          PENLIGHT_UNROLLED for (int row = 0; row < kDotRows; ++row) {
            Vector left = hn::LoadU(kFloats, a[row] + a_at);
#if HWY_ARCH_X86
            asm("" : "+x"(left.raw));  // or each multiplication would load it again
#endif
            PENLIGHT_UNROLLED for (int k = 0; k < kDotColumns; ++k) {
              sums[k][row] = hn::MulAdd(left, right[k], sums[k][row]);
            }
          }
        }
      }
    }
    PENLIGHT_UNROLLED for (int k = 0; k < kDotColumns; ++k) {
      PENLIGHT_UNROLLED for (int row = 0; row < kDotRows; ++row) {
        if (row >= tiles.rows || column + k >= tiles.columns) continue;
        const ptrdiff_t element = tiles.c_rows[row] + column + k;
        if (tiles.by_image) {
          float* const own = tiles.c + element * tiles.images + first;
          hn::StoreU(hn::Add(hn::LoadU(kFloats, own), sums[k][row]), kFloats, own);
        } else {
          tiles.c[element] += hn::ReduceSum(kFloats, hn::IfThenZeroElse(unwanted, sums[k][row]));
        }
      }
    }
  }
}

void dot(const DotTiles& tiles) {
  if (tiles.by_image) {
    for (ptrdiff_t first = 0; first < tiles.images; first += kLanes)
      dot_vectors(tiles, first, 1, 0);
    return;
  }
  dot_vectors(tiles, 0, tiles.images / kLanes, 0);
  const auto rest = static_cast<size_t>(tiles.images % kLanes);
  if (rest != 0) dot_vectors(tiles, tiles.images - kLanes, 1, kLanes - rest);
}

}  // namespace

constinit const BatchTiles batch_tiles = {dot};

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
