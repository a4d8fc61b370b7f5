// The micro-kernel of batch_last.h that ordinary products lack.
#pragma once

#include "kernels/products/gemm_tiles.h"

namespace penlight::kernels {

inline constexpr int kDotRows = 5;
inline constexpr int kDotColumns = 2;

/// With (i, j) the offsets that `depth` visits, and each element a whole batch,
///   c[c_rows[row] + column] += sum of a[a_rows[row] + i] * b[j + column], over all images too.
struct DotTiles {
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;
  /// `kDotRows` of each, of which `rows` count.
  const ptrdiff_t* a_rows = nullptr;
  const ptrdiff_t* c_rows = nullptr;
  int rows = 0;
  ptrdiff_t columns = 0;
  /// At least a vector.
  ptrdiff_t images = 0;
  /// These count floats.
  TileLoop depth[2];
  /// If so, the images fill whole vectors and are not added up: c too has a batch for each element.
  bool by_image = false;
};

struct BatchTiles {
  void (*dot)(const DotTiles&);
};

PENLIGHT_KERNEL_TABLE(BatchTiles, batch_tiles)

}  // namespace penlight::kernels
