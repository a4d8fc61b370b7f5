// Outputs that are weighted sums of a few inputs along one axis: interpolation and uneven pooling.
#pragma once

#include <array>
#include <vector>

#include "aten/operator.h"

namespace penlight::aten::nn {

/// One output: weights[t] applies to the input at first + t, held within the axis.
struct Stencil {
  int64_t first = 0;
  std::vector<float> weights;
};

/// One for each output position.
using Stencils = std::vector<Stencil>;

/// The inputs that the stencils read, as [outputs, taps]. A short stencil repeats its last one.
Value stencil_positions(Graph& graph, const Stencils& stencils, int64_t input_size);

Value resample(Value x, int64_t axis, const Stencils& stencils);

/// Keys' cubic convolution kernel, for distances up to 1 and for those from 1 to 2.
template <class T>
T cubic_near(T distance, float a) {
  return (distance * (a + 2) - (a + 3)) * distance * distance + 1;
}

template <class T>
T cubic_far(T distance, float a) {
  return ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/// The weights of the inputs at -1, 0, 1 and 2 for a point between 0 and 1.
template <class T>
std::array<T, 4> cubic_weights(T fraction) {
  constexpr float kA = -0.75F;
  return {cubic_far(fraction + 1, kA), cubic_near(fraction, kA), cubic_near(1 - fraction, kA),
          cubic_far(2 - fraction, kA)};
}

}  // namespace penlight::aten::nn
