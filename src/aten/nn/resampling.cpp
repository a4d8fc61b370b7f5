#include "aten/nn/resampling.h"

#include <algorithm>

#include "aten/nn/formulas.h"
#include "aten/operands.h"

namespace penlight::aten::nn {
namespace {

int64_t tap_count(const Stencils& stencils) {
  int64_t taps = 1;
  for (const Stencil& stencil : stencils)
    taps = std::max<int64_t>(taps, std::ssize(stencil.weights));
  return taps;
}

}  // namespace

Value stencil_positions(Graph& graph, const Stencils& stencils, int64_t input_size) {
  expect(input_size > 0, "the input has an empty spatial axis");
  const int64_t taps = tap_count(stencils);
  const auto table = core::Tensor::uninitialized(DType::int64, {std::ssize(stencils), taps});
  auto next = table.elements<int64_t>().begin();
  for (const Stencil& stencil : stencils) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t position =
          stencil.first + std::min<int64_t>(tap, std::ssize(stencil.weights) - 1);
      *next++ = std::clamp<int64_t>(position, 0, input_size - 1);
    }
  }
  return constant(graph, table);
}

Value resample(Value x, int64_t axis, const Stencils& stencils) {
  const Value sources = stencil_positions(x.graph(), stencils, x.size(axis));
  const int64_t taps = sources.size(1);
  const auto copies = [](const Stencil& stencil) { return stencil.weights == std::vector{1.0F}; };
  if (std::ranges::all_of(stencils, copies)) return take_slices(x, axis, squeeze(sources, 1));

  const auto table = core::Tensor::zeros(DType::float32, sources.shape());
  for (size_t i = 0; i < stencils.size(); ++i) {
    std::ranges::copy(stencils[i].weights, table.elements<float>().subspan(i * taps).begin());
  }
  // With taps before outputs, the sum adds long runs of memory.
  const Value weights =
      regroup(transposed(constant(x.graph(), table)), 2, 0, Shape(x.rank() - axis - 1, 1));
  return squeeze(sum(take_slices(x, axis, transposed(sources)) * weights, {axis}), axis);
}

}  // namespace penlight::aten::nn
