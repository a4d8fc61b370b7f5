// Applies an epilogue (see epilogue.h) to finished rows of a product.
#include "kernels/products/gemm_tiles.h"
#include "kernels/simd/lanes.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

/// The epilogue of one vector's worth of columns, or of the `rest` that remain.
template <bool kWhole, bool kAdds>
HWY_INLINE auto formula_at(const Finishing& f, ptrdiff_t column, ptrdiff_t rest = 0) {
  const auto load = [=](const float* from) {
    return kWhole ? hn::LoadU(kFloats, from + column) : load_first(from + column, rest);
  };
  const Vector scale = f.scale != nullptr ? load(f.scale) : splat(1);
  const Vector shift = f.shift != nullptr ? load(f.shift) : splat(-0.0F);
  return [=, &f](int row) {
    Vector y = hn::MulAdd(load(f.c + f.rows[row]), scale, shift);
    if constexpr (kAdds) y = hn::Add(y, load(f.addend + f.rows[row]));
    return clamped(y, splat(f.lowest), splat(f.highest));
  };
}

/// The last columns are loaded first and stored last. They can then be a whole vector that overlaps
/// the one before, and no load waits for a store of part of a vector.
template <bool kAdds>
void finish_rows(const Finishing f) {
  Vector last[kMaxStripRows];
  const auto compute_last = [&](const auto& finished) {
    for (int row = 0; row < f.row_count; ++row) last[row] = finished(row);
  };
  if (f.columns < kLanes) {
    compute_last(formula_at<false, kAdds>(f, 0, f.columns));
    for (int row = 0; row < f.row_count; ++row)
      store_first(last[row], f.c + f.rows[row], f.columns);
    return;
  }
  const bool is_ragged = f.columns % kLanes != 0;
  if (is_ragged) compute_last(formula_at<true, kAdds>(f, f.columns - kLanes));
  for (ptrdiff_t column = 0; column + kLanes <= f.columns; column += kLanes) {
    const auto finished = formula_at<true, kAdds>(f, column);
    for (int row = 0; row < f.row_count; ++row) {
      hn::StoreU(finished(row), kFloats, f.c + f.rows[row] + column);
    }
  }
  for (int row = 0; is_ragged && row < f.row_count; ++row) {
    hn::StoreU(last[row], kFloats, f.c + f.rows[row] + f.columns - kLanes);
  }
}

void finish(const Finishing& finishing) {
  (finishing.addend != nullptr ? finish_rows<true> : finish_rows<false>)(finishing);
}

}  // namespace

constinit const Finisher finisher = {finish};

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
