// Applies an epilogue (see epilogue.h) to finished rows of a product.
#include "kernels/gemm_tiles.h"
#include "kernels/simd/lanes.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

/// `kVectors` whole vectors of each row; or, if that is 0, the `rest` elements that remain.
template <int kVectors, bool kAdds>
HWY_INLINE void finish_columns(const Finishing& f, ptrdiff_t column, ptrdiff_t rest) {
  constexpr int kCount = kVectors > 0 ? kVectors : 1;
  const auto load = [&](const float* from, ptrdiff_t v) {
    return kVectors > 0 ? hn::LoadU(kFloats, from + column + v * kLanes)
                        : load_first(from + column, rest);
  };
  Vector scale[kCount];
  Vector shift[kCount];
  for (int v = 0; v < kCount; ++v) {
    scale[v] = f.scale != nullptr ? load(f.scale, v) : splat(1);
    shift[v] = f.shift != nullptr ? load(f.shift, v) : splat(-0.0F);
  }
  const Vector lowest = splat(f.lowest);
  const Vector highest = splat(f.highest);
  for (int row = 0; row < f.row_count; ++row) {
    float* c = f.c + f.rows[row];
    for (ptrdiff_t v = 0; v < kCount; ++v) {
      Vector y = hn::MulAdd(load(c, v), scale[v], shift[v]);
      if constexpr (kAdds) y = hn::Add(y, load(f.addend + f.rows[row], v));
      y = minimum(highest, maximum(lowest, y));
      if constexpr (kVectors > 0) {
        hn::StoreU(y, kFloats, c + column + v * kLanes);
      } else {
        store_first(y, c + column, rest);
      }
    }
  }
}

template <bool kAdds>
void finish_rows(const Finishing f) {
  ptrdiff_t column = 0;
  for (; column + ptrdiff_t{4} * kLanes <= f.columns; column += ptrdiff_t{4} * kLanes) {
    finish_columns<4, kAdds>(f, column, 0);
  }
  for (; column + kLanes <= f.columns; column += kLanes) finish_columns<1, kAdds>(f, column, 0);
  if (column < f.columns) finish_columns<0, kAdds>(f, column, f.columns - column);
}

void finish(const Finishing& finishing) {
  (finishing.addend != nullptr ? finish_rows<true> : finish_rows<false>)(finishing);
}

}  // namespace

constinit const Finisher finisher = {finish};

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
