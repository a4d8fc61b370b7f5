// Applies an epilogue (see epilogue.h) to finished rows of a product.
#include "kernels/gemm_tiles.h"
#include "kernels/simd/lanes.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

/// One vector's worth of columns, or the `rest` that remain. The rows are loaded some way ahead of
/// their stores, since a load that overlaps a store of part of a vector has to wait for it.
template <bool kWhole, bool kAdds>
HWY_INLINE void finish_column(const Finishing& f, ptrdiff_t column, ptrdiff_t rest) {
  const auto load = [&](const float* from) {
    return kWhole ? hn::LoadU(kFloats, from + column) : load_first(from + column, rest);
  };
  const Vector scale = f.scale != nullptr ? load(f.scale) : splat(1);
  const Vector shift = f.shift != nullptr ? load(f.shift) : splat(-0.0F);
  const Vector lowest = splat(f.lowest);
  const Vector highest = splat(f.highest);
  const auto finished = [&](int row) {
    Vector y = hn::MulAdd(load(f.c + f.rows[row]), scale, shift);
    if constexpr (kAdds) y = hn::Add(y, load(f.addend + f.rows[row]));
    return minimum(highest, maximum(lowest, y));
  };
  if constexpr (kWhole) {
    for (int row = 0; row < f.row_count; ++row) {
      hn::StoreU(finished(row), kFloats, f.c + f.rows[row] + column);
    }
  } else {
    Vector results[kMaxStripRows];
    for (int row = 0; row < f.row_count; ++row) results[row] = finished(row);
    for (int row = 0; row < f.row_count; ++row) {
      store_first(results[row], f.c + f.rows[row] + column, rest);
    }
  }
}

template <bool kAdds>
void finish_rows(const Finishing f) {
  ptrdiff_t column = 0;
  for (; column + kLanes <= f.columns; column += kLanes) finish_column<true, kAdds>(f, column, 0);
  if (column < f.columns) finish_column<false, kAdds>(f, column, f.columns - column);
}

void finish(const Finishing& finishing) {
  (finishing.addend != nullptr ? finish_rows<true> : finish_rows<false>)(finishing);
}

}  // namespace

constinit const Finisher finisher = {finish};

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
