// Interpolation to another size. Positions are computed in float32, as PyTorch computes them, since
// rounding decides which input is the nearest.
#include <algorithm>
#include <cmath>

#include "aten/nn/formulas.h"
#include "aten/nn/resampling.h"
#include "aten/nn/tables.h"
#include "aten/nn/windows.h"
#include "graph/limits.h"

namespace penlight::aten::nn {
namespace {

enum class Filter : uint8_t { nearest, nearest_exact, linear, cubic, smooth_linear, smooth_cubic };

/// One axis of the input and the output.
struct Scaling {
  int64_t input = 0;
  int64_t output = 0;
  bool align_corners = false;
  /// The distance between two outputs, in inputs.
  float step = 1;
};

Scaling scaling_of(int64_t input, int64_t output, bool align_corners, double factor) {
  const auto ratio = [](int64_t a, int64_t b) {
    return b > 0 ? static_cast<float>(a) / static_cast<float>(b) : 0;
  };
  const float centred = factor > 0 ? static_cast<float>(1 / factor) : ratio(input, output);
  expect(centred <= kMaxElements, "the scale factor ", factor, " is too small");
  return {input, output, align_corners, align_corners ? ratio(input - 1, output - 1) : centred};
}

int64_t floored(float position) { return static_cast<int64_t>(std::floor(position)); }

/// With antialiasing, the filter widens as the image shrinks.
Stencil smoothing_stencil(bool is_cubic, const Scaling& scaling, float centre) {
  const float width = std::max(scaling.step, 1.0F);
  const float support = is_cubic ? 2 * width : width;
  const int64_t end = std::min(floored(centre + support + 0.5F), scaling.input);
  Stencil stencil{std::max<int64_t>(floored(centre - support + 0.5F), 0), {}};
  float total = 0;
  for (int64_t i = stencil.first; i < end; ++i) {
    const float distance =
        std::min(std::abs(static_cast<float>(i) - centre + 0.5F), support) / width;
    const float cubic = distance < 1 ? cubic_near(distance, -0.5F) : cubic_far(distance, -0.5F);
    total += stencil.weights.emplace_back(is_cubic ? cubic : 1 - distance);
  }
  for (float& weight : stencil.weights) weight /= total;
  return stencil;
}

Stencil stencil_at(Filter filter, const Scaling& scaling, float output) {
  const float centre = scaling.step * (output + 0.5F);
  if (filter == Filter::nearest) return {floored(scaling.step * output), {1}};
  if (filter == Filter::nearest_exact) return {floored(centre), {1}};
  if (filter >= Filter::smooth_linear)
    return smoothing_stencil(filter == Filter::smooth_cubic, scaling, centre);
  const float source = scaling.align_corners ? scaling.step * output : centre - 0.5F;
  const float fraction = source - std::floor(source);
  if (filter == Filter::linear) return {floored(source), {1 - fraction, fraction}};
  const std::array<float, 4> weights = cubic_weights(fraction);
  return {floored(source) - 1, {weights.begin(), weights.end()}};
}

/// Whether each output is the input at its own position divided by `repeats`.
bool repeats_inputs(const Stencils& stencils, int64_t repeats) {
  for (int64_t o = 0; o < std::ssize(stencils); ++o) {
    if (stencils[o].weights.size() != 1 || stencils[o].first != o / repeats) return false;
  }
  return true;
}

Value resize_axis(Value x, int64_t axis, Filter filter, const Scaling& scaling) {
  expect(scaling.input > 0, "the input has an empty spatial axis");
  const bool ignores_step = filter == Filter::linear || filter >= Filter::smooth_linear;
  if (scaling.input == scaling.output && (ignores_step || scaling.step == 1)) return x;
  graph::check_unrolled_size(scaling.output);
  if (filter >= Filter::smooth_linear) {
    graph::check_table_size(scaling.output *
                            std::min(4 * floored(scaling.step + 1), scaling.input));
  }
  Stencils stencils;
  for (int64_t o = 0; o < scaling.output; ++o) {
    stencils.push_back(stencil_at(filter, scaling, static_cast<float>(o)));
  }
  const int64_t repeats = scaling.output / scaling.input;
  if (scaling.output % scaling.input != 0 || !repeats_inputs(stencils, repeats)) {
    return resample(x, axis, stencils);
  }
  Shape repeated = x.shape();
  repeated.insert(repeated.begin() + axis + 1, repeats);
  return regroup(broadcast(unsqueeze(x, axis + 1), repeated), axis, 2, {scaling.output});
}

/// Takes a size, factors or both. A factor of 0 is absent.
Value resize(Value x, Filter filter, Ints size, bool align_corners, Doubles factors) {
  const int64_t rank = x.rank() - 2;
  const Shape input = spatial_shape(x, rank);
  expect(factors.empty() || std::ssize(factors) == rank, "expected ", rank, " scale factors");
  factors.resize(rank);
  if (size.empty()) {
    for (int64_t i = 0; i < rank; ++i) {
      const double scaled = static_cast<double>(input[i]) * factors[i];
      size.push_back(scaled >= 1 && scaled <= kMaxElements ? static_cast<int64_t>(scaled) : 0);
    }
  }
  size = per_axis(size, rank, 1, "output size");
  // The last axis goes first: when enlarging, the larger pass then moves the longer rows.
  Value y = channels_last(x, rank);
  for (int64_t i = rank - 1; i >= 0; --i) {
    y = resize_axis(y, i + 1, filter, scaling_of(input[i], size[i], align_corners, factors[i]));
  }
  return channels_first(y, x);
}

template <Filter kFilter>
Value pick(Value x, const Ints& size, const Doubles& factors) {
  return resize(x, kFilter, size, false, factors);
}

template <Filter kFilter>
Value blend(Value x, const Ints& size, bool align_corners, const Doubles& factors) {
  return resize(x, kFilter, size, align_corners, factors);
}

template <Filter kFilter>
Value blend_2d(Value x, const Ints& size, bool align_corners, std::optional<double> height,
               std::optional<double> width) {
  return resize(x, kFilter, size, align_corners, {height.value_or(0), width.value_or(0)});
}

Value pick_2d(Value x, const Ints& size, std::optional<double> height,
              std::optional<double> width) {
  return blend_2d<Filter::nearest>(x, size, false, height, width);
}

constexpr Operator kResizingRows[] = {
    op<pick<Filter::nearest>>("upsample_nearest1d.vec|upsample_nearest2d.vec|upsample_nearest3d."
                              "vec(input, output_size?, scale_factors?)"),
    op<pick<Filter::nearest_exact>>(
        "_upsample_nearest_exact1d.vec|_upsample_nearest_exact2d.vec|_upsample_nearest_exact3d.vec("
        "input, output_size?, scale_factors?)"),
    op<blend<Filter::linear>>("upsample_linear1d.vec|upsample_bilinear2d.vec|upsample_trilinear3d."
                              "vec(input, output_size?, align_corners, scale_factors?)"),
    op<blend<Filter::cubic>>(
        "upsample_bicubic2d.vec(input, output_size?, align_corners, scale_factors?)"),
    op<blend<Filter::smooth_linear>>(
        "_upsample_bilinear2d_aa.vec(input, output_size?, align_corners, scale_factors?)"),
    op<blend<Filter::smooth_cubic>>(
        "_upsample_bicubic2d_aa.vec(input, output_size?, align_corners, scale_factors?)"),
    op<pick_2d>("upsample_nearest2d.default(self, output_size, scales_h=None, scales_w=None)"),
    op<blend_2d<Filter::linear>>("upsample_bilinear2d.default(self, output_size, align_corners, "
                                 "scales_h=None, scales_w=None)"),
    op<blend_2d<Filter::cubic>>("upsample_bicubic2d.default(self, output_size, align_corners, "
                                "scales_h=None, scales_w=None)"),
    op<blend_2d<Filter::smooth_linear>>("_upsample_bilinear2d_aa.default(self, output_size, "
                                        "align_corners, scales_h=None, scales_w=None)"),
    op<blend_2d<Filter::smooth_cubic>>("_upsample_bicubic2d_aa.default(self, output_size, "
                                       "align_corners, scales_h=None, scales_w=None)"),
};

}  // namespace

Table resizing_operators() { return kResizingRows; }

}  // namespace penlight::aten::nn
