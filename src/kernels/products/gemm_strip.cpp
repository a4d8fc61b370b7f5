#include "kernels/products/gemm_strip.h"

namespace penlight::kernels {
namespace {

int64_t quad_step(int64_t terms) { return staggered(4 * terms); }

void run_alike(void (*run)(const Tiles&), int height, int count, Tiles& tiles,
               Lookahead& lookahead) {
  while (count > 0) {
    tiles.count = lookahead.is_done() ? count : 1;
    lookahead.advance();
    run(tiles);
    tiles.a_rows += ptrdiff_t{tiles.count} * height;
    tiles.c_rows += ptrdiff_t{tiles.count} * height;
    count -= tiles.count;
  }
}

}  // namespace

int64_t packed_strip_size(int64_t rows, int64_t terms) {
  return ceil_div(rows, 4) * quad_step(terms);
}

Tiles with_packed_rows(Tiles tiles, ptrdiff_t* a_rows, int rows, float* strip) {
  auto& [outer, middle, inner] = tiles.depth;
  const auto step = static_cast<ptrdiff_t>(quad_step(outer.count * middle.count * inner.count));
  LeftPacking packing = {nullptr, rows, inner.count, inner.a_step, strip, step};
  for (ptrdiff_t i = 0; i < outer.count; ++i) {
    for (ptrdiff_t j = 0; j < middle.count; ++j, packing.target += 4 * inner.count) {
      packing.source = tiles.a + a_rows[0] + i * outer.a_step + j * middle.a_step;
      gemm_table().pack_left(packing);
    }
  }
  for (int row = 0; row < rows; ++row) a_rows[row] = row / 4 * step + row % 4;
  tiles.a = strip;
  inner.a_step = 4;
  middle.a_step = inner.a_step * inner.count;
  outer.a_step = middle.a_step * middle.count;
  merge_loops(tiles.depth);
  return tiles;
}

void run_tiles(const TileFamily& family, Tiles& tiles, int rows, Lookahead& lookahead) {
  const int count = (rows + family.rows - 1) / family.rows;
  const int height = (rows + count - 1) / count;
  const int lower = count * height - rows;
  run_alike(family.of_height[height - 1], height, count - lower, tiles, lookahead);
  if (lower > 0) run_alike(family.of_height[height - 2], height - 1, lower, tiles, lookahead);
  tiles.a_rows -= rows;
  tiles.c_rows -= rows;
}

}  // namespace penlight::kernels
