// The vector code of a Fourier transform. A *point* is two vectors in scratch memory: the real and
// the imaginary parts of one sample of each signal.
#pragma once

#include <cstddef>

#include "kernels/dispatch.h"

namespace penlight::kernels {

/// exp(sign 2 pi i k / n) for each k below n, as pairs.
struct Turns {
  const float* pairs = nullptr;
  ptrdiff_t count = 0;
};

/// One pass of Stockham's method, over `radix * groups * run` points. With w a whole turn, and p
/// and q below `groups` and `run`:
///
///   to[(p radix + u) run + q] = w^(p u / (groups radix)) sum_t from[(t groups + p) run + q] w^(t u
///   / radix)
struct FourierPass {
  ptrdiff_t radix = 0;
  ptrdiff_t groups = 0;
  ptrdiff_t run = 0;
};

struct Butterflies {
  ptrdiff_t lanes;
  void (*pass)(const FourierPass& pass, Turns turns, const float* from, float* to);
  /// From the transform of a real signal's pairs of samples, to `kept` points of its own.
  void (*unfold)(Turns turns, const float* from, float* to, ptrdiff_t kept);
  /// to[j * to_stride + i] = from[i * from_stride + j], for i below `rows` and j below `columns`.
  void (*transpose)(const float* from, ptrdiff_t from_stride, float* to, ptrdiff_t to_stride,
                    ptrdiff_t rows, ptrdiff_t columns);
};

PENLIGHT_KERNEL_TABLE(Butterflies, butterflies)

}  // namespace penlight::kernels
