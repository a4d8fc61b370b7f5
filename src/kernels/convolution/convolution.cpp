// Convolution and its gradients as products (see gemm.h):
//
//                     rows                terms               columns
//   output            output pixels       taps, in channels   out channels
//   input gradient    input pixels        taps, out channels  in channels
//   filter gradient   taps, in channels   output pixels       out channels
//
// In a depthwise convolution, the columns are the groups.
#include "kernels/convolution/convolution.h"

#include <utility>

#include "kernels/convolution/batch_last.h"
#include "kernels/convolution/convolution_bands.h"
#include "kernels/convolution/sliding.h"
#include "kernels/convolution/winograd/winograd.h"
#include "kernels/products/mixed/mixed.h"

namespace penlight::kernels {
namespace {

/// With fewer input channels, one tap has too few rows for the tiles of a filter gradient.
constexpr int64_t kFewChannels = 16;

/// The steps of a dense image, or of a filter (which has no batch).
struct Steps {
  int64_t image = 0;
  int64_t y = 0;
  int64_t x = 0;
};

Steps dense_steps(int64_t height, int64_t width, int64_t pixel) {
  return {.image = height * width * pixel, .y = width * pixel, .x = pixel};
}

struct Geometry {
  explicit Geometry(const ConvolutionProblem& problem);

  int64_t images;
  WindowAxis y;
  WindowAxis x;
  int64_t groups;
  /// In each group.
  int64_t in_channels;
  int64_t out_channels;
  Steps input;
  Steps output;
  Steps filter;
  /// Of the filter that is read, along its four axes.
  Strides weights;
};

WindowAxis window_axis(const ConvolutionProblem& problem, size_t axis) {
  return {.inputs = problem.input[axis + 1],
          .outputs = problem.output[axis + 1],
          .taps = problem.window.size[axis],
          .stride = problem.window.stride[axis],
          .dilation = problem.window.dilation[axis],
          .padding = problem.window.padding[axis]};
}

bool is_pointwise(const WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.padding == 0 && axis.inputs == axis.outputs;
}

Geometry::Geometry(const ConvolutionProblem& problem)
    : images(problem.input[0]),
      y(window_axis(problem, 0)),
      x(window_axis(problem, 1)),
      groups(problem.groups),
      in_channels(problem.input[3] / groups),
      out_channels(problem.output[3] / groups) {
  if (is_pointwise(y) && is_pointwise(x)) {
    // All pixels are one long row, which makes this a plain matrix product.
    x.inputs = x.outputs = images * y.inputs * x.inputs;
    y.inputs = y.outputs = images = 1;
  }
  input = dense_steps(y.inputs, x.inputs, problem.input[3]);
  output = dense_steps(y.outputs, x.outputs, problem.output[3]);
  filter = dense_steps(y.taps, x.taps, in_channels * problem.output[3]);
  weights = problem.filter_strides;
  if (weights.empty()) weights = {filter.y, filter.x, output.x, 1};
}

Gemm::RowAxis row_axis(const Progression& kept, int64_t a_step, int64_t c_step) {
  return {.count = kept.count, .a_step = kept.source_step * a_step, .c_step = kept.step * c_step};
}

Gemm::TermAxis term_axis(const Progression& summed, int64_t a_step) {
  return {.count = summed.count,
          .a_step = summed.source_step * a_step,
          .first = summed.first,
          .step = summed.step};
}

/// Parts whose rows are pixels of the image `c`, and whose terms are taps and channels of `a`.
std::vector<Gemm::Part> pixel_parts(const std::vector<Band>& ys, const std::vector<Band>& xs,
                                    int64_t images, int64_t channels, Steps a, Steps c) {
  std::vector<Gemm::Part> parts;
  for (const Band& y : ys) {
    for (const Band& x : xs) {
      parts.push_back(
          {.a_offset = y.source * a.y + x.source * a.x,
           .c_offset = y.kept.first * c.y + x.kept.first * c.x,
           .rows = {{{images, a.image, c.image},
                     row_axis(y.kept, a.y, c.y),
                     row_axis(x.kept, a.x, c.x)}},
           .terms = {{term_axis(y.summed, a.y), term_axis(x.summed, a.x), {channels, 1}}}});
    }
  }
  return parts;
}

/// The part whose rows are the taps that two bands keep, and whose terms are output pixels.
Gemm::Part tap_part(const Geometry& shape, const Band& y, const Band& x) {
  const Steps& a = shape.input;
  const Steps& c = shape.filter;
  return {.a_offset = y.source * a.y + x.source * a.x,
          .c_offset = y.kept.first * c.y + x.kept.first * c.x,
          .rows = {{row_axis(y.kept, a.y, c.y),
                    row_axis(x.kept, a.x, c.x),
                    {shape.in_channels, 1, shape.output.x}}},
          .terms = {{{shape.images, a.image}, term_axis(y.summed, a.y), term_axis(x.summed, a.x)}}};
}

/// Each tap sums all its pixels at once.
std::vector<Gemm::Part> parts_by_tap(const Geometry& shape) {
  std::vector<Gemm::Part> parts;
  const std::vector<Band> xs = tap_bands(shape.x);
  for (const Band& y : tap_bands(shape.y)) {
    for (const Band& x : xs) parts.push_back(tap_part(shape, y, x));
  }
  return parts;
}

/// The filter is cleared, and then each region of pixels adds to all its taps at once.
std::vector<Gemm::Part> parts_by_region(const Geometry& shape) {
  std::vector<Gemm::Part> parts = {
      tap_part(shape, {.kept = {.count = shape.y.taps}}, {.kept = {.count = shape.x.taps}})};
  const std::vector<Band> xs = output_bands(shape.x);
  for (const Band& y : output_bands(shape.y)) {
    for (const Band& x : xs) {
      if (y.summed.count == 0 || x.summed.count == 0) continue;
      parts.push_back(tap_part(shape, {y.summed, y.kept, y.source}, {x.summed, x.kept, x.source}));
      parts.back().accumulates = true;
    }
  }
  return parts;
}

/// Completes the description of one group with the steps from group to group.
Gemm grouped(Gemm gemm, const Geometry& shape, Gemm::BatchAxis groups) {
  if (shape.groups > 1 && shape.in_channels == 1 && shape.out_channels == 1) {
    gemm.depthwise = true;
    gemm.columns = shape.groups;
    gemm.b_column_step = 1;
  } else {
    gemm.batch = {groups};
  }
  return gemm;
}

Gemm forward_gemm(const ConvolutionProblem& problem) {
  const Geometry shape(problem);
  const Strides& weights = shape.weights;
  return grouped(
      {.depth = {{{shape.y.taps, weights[0]},
                  {shape.x.taps, weights[1]},
                  {shape.in_channels, weights[2]}}},
       .parts = pixel_parts(output_bands(shape.y), output_bands(shape.x), shape.images,
                            shape.in_channels, shape.input, shape.output),
       .columns = shape.out_channels,
       .b_column_step = weights[3],
       .c_size = shape.images * shape.output.image,
       .b_encoding = problem.filter_encoding,
       .b_first = problem.filter_first,
       .epilogue = problem.epilogue,
       .c_width = shape.output.x},
      shape,
      {shape.groups, shape.in_channels, shape.out_channels * weights[3], shape.out_channels});
}

Gemm input_gradient_gemm(const ConvolutionProblem& problem) {
  const Geometry shape(problem);
  const Strides& weights = shape.weights;
  return grouped(
      {.depth = {{{shape.y.taps, weights[0]},
                  {shape.x.taps, weights[1]},
                  {shape.out_channels, weights[3]}}},
       .parts = pixel_parts(input_bands(shape.y), input_bands(shape.x), shape.images,
                            shape.out_channels, shape.output, shape.input),
       .columns = shape.in_channels,
       .b_column_step = weights[2],
       .c_size = shape.images * shape.input.image,
       .b_encoding = problem.filter_encoding,
       .b_first = problem.filter_first},
      shape,
      {shape.groups, shape.out_channels, shape.out_channels * weights[3], shape.in_channels});
}

Gemm filter_gradient_gemm(const ConvolutionProblem& problem) {
  const Geometry shape(problem);
  const bool by_region = shape.in_channels < kFewChannels;
  return grouped({.depth = {{{shape.images, shape.output.image},
                             {shape.y.outputs, shape.output.y},
                             {shape.x.outputs, shape.output.x}}},
                  .parts = by_region ? parts_by_region(shape) : parts_by_tap(shape),
                  .columns = shape.out_channels,
                  .c_size = shape.filter.image},
                 shape, {shape.groups, shape.in_channels, shape.out_channels, shape.out_channels});
}

}  // namespace

Gemm describe_convolution(const ConvolutionProblem& problem, Pass pass) {
  if (pass == Pass::forward) return forward_gemm(problem);
  return pass == Pass::input_gradient ? input_gradient_gemm(problem)
                                      : filter_gradient_gemm(problem);
}

/// Vectors of images, a sliding window, direct sums in a narrower type, Winograd's method, or
/// direct sums in float32.
KernelPointer make_convolution(const ConvolutionProblem& problem, Pass pass, int threads) {
  if (problem.batch_last) return make_batch_last(problem, pass, threads);
  if (KernelPointer kernel = make_sliding(problem, pass, threads)) return kernel;
  const auto [side, share] = winograd::choose_side(problem, pass);
  Gemm direct = describe_convolution(problem, pass);
  if (problem.precision == Precision::mixed) {
    if (KernelPointer kernel = make_mixed_gemm(direct, threads, share)) return kernel;
  }
  if (side == 0) return make_gemm(std::move(direct), threads);
  if (pass == Pass::forward) return winograd::make_convolution(problem, side, threads);
  return pass == Pass::input_gradient ? winograd::make_input_gradient(problem, side, threads)
                                      : winograd::make_filter_gradient(problem, side, threads);
}

}  // namespace penlight::kernels
