// The micro-kernels of batch norm. Each takes a block of rows a vector of channels at a time, so
// that the channels' factors and sums stay in registers.
#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace penlight::kernels {

/// With z = x scale + shift, and g = dy where the gate lets z pass and 0 elsewhere:
enum class NormFormula : uint8_t {
  moments,        // the sums of x - centre, and of its square
  activation,     // z, held between two numbers, for at least a vector of channels
  gradient_sums,  // the sums of g, and of g (x - centre)
  gradient,       // g gain + ((x - centre) slope + offset)
};

enum class Gate : uint8_t {
  open,
  above,    // passes unless z <= lowest
  between,  // passes if lowest < z < highest
};

/// What the formulas take for each channel. The moments read only the first.
enum NormFactor : uint8_t {
  kNormCentre,
  kNormScale,
  kNormShift,
  kNormLowest,
  kNormHighest,
  kNormGain,
  kNormSlope,
  kNormOffset,
  kNormFactors,
};

/// The arrays are dense, [rows, channels], and the result may be one of the other two.
struct NormRows {
  const float* x = nullptr;
  const float* dy = nullptr;
  float* result = nullptr;
  ptrdiff_t rows = 0;
  ptrdiff_t channels = 0;
  /// [kNormFactors, channels]
  const float* factors = nullptr;
  /// [2, channels], which are added to.
  float* sums = nullptr;
};

/// By formula and gate.
struct NormTable {
  void (*run[4][3])(const NormRows&);
};

PENLIGHT_KERNEL_TABLE(NormTable, norm_table)

}  // namespace penlight::kernels
