// A strip of a product's rows: where they start, their packing, and the tiles that cover them.
#pragma once

#include "core/shape.h"
#include "kernels/products/gemm_block.h"

namespace penlight::kernels {

/// Walks the rows of a part and lists where they start.
class RowCursor {
 public:
  RowCursor(const Gemm::Part& part, int64_t row) : axes_(part.rows) {
    for (size_t axis = 3; axis-- > 0;) position_[axis] = take_digit(row, axes_[axis].count);
  }

  void list(int count, ptrdiff_t* a_rows, ptrdiff_t* c_rows) {
    const auto& [outer, middle, inner] = axes_;
    auto& [i, j, k] = position_;
    for (int row = 0; row < count;) {
      int64_t a = i * outer.a_step + j * middle.a_step + k * inner.a_step;
      int64_t c = i * outer.c_step + j * middle.c_step + k * inner.c_step;
      const auto run = static_cast<int>(std::min<int64_t>(count - row, inner.count - k));
      for (const int end = row + run; row < end; ++row, a += inner.a_step, c += inner.c_step) {
        a_rows[row] = static_cast<ptrdiff_t>(a);
        c_rows[row] = static_cast<ptrdiff_t>(c);
      }
      if (k += run; k < inner.count) break;
      k = 0;
      if (++j < middle.count) continue;
      j = 0;
      ++i;
    }
  }

  /// The rows that remain along the innermost axis.
  int64_t run() const { return axes_[2].count - position_[2]; }

 private:
  std::array<Gemm::RowAxis, 3> axes_;
  std::array<int64_t, 3> position_ = {};
};

/// Room for so many floats: an odd number of cache lines, so that runs which lie this far apart
/// fall into different sets.
constexpr int64_t staggered(int64_t floats) { return round_up(floats, 32) + 16; }

/// The floats that `with_packed_rows` needs.
int64_t packed_strip_size(int64_t rows, int64_t terms);

/// Copies `rows` rows that lie side by side into `strip`, and points `a_rows` and the tiles there.
Tiles with_packed_rows(Tiles tiles, ptrdiff_t* a_rows, int rows, float* strip);

/// Covers `rows` rows with the fewest tiles, of nearly equal height: a low tile is slow. It
/// changes only `tiles.count`. A copy of `tiles` would wait for the last tile's stores to end.
void run_tiles(const TileFamily& family, Tiles& tiles, int rows, Lookahead& lookahead);

}  // namespace penlight::kernels
