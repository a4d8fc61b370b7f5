// Copies of a small matrix of 4-byte elements between any strides, transposes above all.
#pragma once

#include "kernels/simd/simd.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {

struct Strided {
  float* data;
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;

  Strided from(ptrdiff_t row, ptrdiff_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Strided transposed() const { return {data, column_stride, row_stride}; }
};

static inline void copy_one_by_one(Strided from, Strided to, ptrdiff_t rows, ptrdiff_t columns) {
  constexpr ptrdiff_t kShortLoop = 8;
  if (columns < kShortLoop && rows > columns) {
    copy_one_by_one(from.transposed(), to.transposed(), columns, rows);
    return;
  }
  for (ptrdiff_t row = 0; row < rows; ++row) {
    for (ptrdiff_t column = 0; column < columns; ++column) {
      __builtin_memmove(to.from(row, column).data, from.from(row, column).data, sizeof(float));
    }
  }
}

/// Four columns of `from`, which are dense, become four rows of `to`, which are dense.
static HWY_INLINE void transpose_4x4(Strided from, Strided to) {
  constexpr hn::FixedTag<float, 4> kFour;
  const auto column = [&](int i) { return hn::LoadU(kFour, from.from(0, i).data); };
  const auto low_even = hn::InterleaveLower(kFour, column(0), column(2));
  const auto low_odd = hn::InterleaveLower(kFour, column(1), column(3));
  const auto high_even = hn::InterleaveUpper(kFour, column(0), column(2));
  const auto high_odd = hn::InterleaveUpper(kFour, column(1), column(3));
  hn::StoreU(hn::InterleaveLower(kFour, low_even, low_odd), kFour, to.from(0, 0).data);
  hn::StoreU(hn::InterleaveUpper(kFour, low_even, low_odd), kFour, to.from(1, 0).data);
  hn::StoreU(hn::InterleaveLower(kFour, high_even, high_odd), kFour, to.from(2, 0).data);
  hn::StoreU(hn::InterleaveUpper(kFour, high_even, high_odd), kFour, to.from(3, 0).data);
}

/// A matrix of two columns that is dense on one side, as when two groups of channels are shuffled.
/// False if it is no such one.
static inline bool copy_pairs(Strided from, Strided to, ptrdiff_t rows) {
  const bool joins = from.row_stride == 1 && to.row_stride == 2 && to.column_stride == 1;
  const bool parts = to.row_stride == 1 && from.row_stride == 2 && from.column_stride == 1;
  if (rows < kLanes || !(joins || parts)) return false;
  for (ptrdiff_t i = 0; i < rows; i += kLanes) {
    const ptrdiff_t row = HWY_MIN(i, rows - kLanes);
    if (joins) {
      hn::StoreInterleaved2(hn::LoadU(kFloats, from.from(row, 0).data),
                            hn::LoadU(kFloats, from.from(row, 1).data), kFloats,
                            to.from(row, 0).data);
    } else {
      Vector first;
      Vector second;
      hn::LoadInterleaved2(kFloats, from.from(row, 0).data, first, second);
      hn::StoreU(first, kFloats, to.from(row, 0).data);
      hn::StoreU(second, kFloats, to.from(row, 1).data);
    }
  }
  return true;
}

static inline void copy_matrix(Strided from, Strided to, ptrdiff_t rows, ptrdiff_t columns) {
  if (columns == 2 && copy_pairs(from, to, rows)) return;
  if (rows == 2 && copy_pairs(from.transposed(), to.transposed(), columns)) return;
  if (from.column_stride == 1 && to.row_stride == 1 && to.column_stride != 1) {
    copy_matrix(from.transposed(), to.transposed(), columns, rows);
    return;
  }
  if (from.row_stride != 1 || to.column_stride != 1 || rows < 4 || columns < 4) {
    copy_one_by_one(from, to, rows, columns);
    return;
  }
  // The last blocks step back to overlap their neighbours. A transpose is never in place.
  for (ptrdiff_t i = 0; i < rows; i += 4) {
    const ptrdiff_t row = HWY_MIN(i, rows - 4);
    for (ptrdiff_t j = 0; j < columns; j += 4) {
      const ptrdiff_t column = HWY_MIN(j, columns - 4);
      transpose_4x4(from.from(row, column), to.from(row, column));
    }
  }
}

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
