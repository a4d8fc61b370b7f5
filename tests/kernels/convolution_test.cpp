#include "kernels/convolution/convolution.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "core/error.h"
#include "guarded.h"
#include "kernels/convolution/batch_last.h"
#include "kernels/convolution/sliding.h"
#include "kernels/convolution/winograd/winograd.h"

namespace penlight::kernels {
namespace {

/// The three operands of a convolution, or the three results that it and its gradients give.
struct Tensors {
  std::vector<float> input;
  std::vector<float> filter;
  std::vector<float> output;
};

/// Adds all that one tap contributes at one pair of pixels, which are given as offsets.
void add_tap(const ConvolutionProblem& problem, const Tensors& given, Tensors& results,
             int64_t input, int64_t tap, int64_t output) {
  const int64_t in_channels = problem.input[3] / problem.groups;
  const int64_t out_channels = problem.output[3];
  for (int64_t out = 0; out < out_channels; ++out) {
    const int64_t group = out / (out_channels / problem.groups);
    for (int64_t in = 0; in < in_channels; ++in) {
      const auto i = static_cast<size_t>(input * problem.input[3] + group * in_channels + in);
      const auto f = static_cast<size_t>((tap * in_channels + in) * out_channels + out);
      const auto o = static_cast<size_t>(output * out_channels + out);
      results.output[o] += given.input[i] * given.filter[f];
      results.input[i] += given.output[o] * given.filter[f];
      results.filter[f] += given.input[i] * given.output[o];
    }
  }
}

Tensors reference(const ConvolutionProblem& problem, const Tensors& given) {
  Tensors results = {std::vector<float>(given.input.size()),
                     std::vector<float>(given.filter.size()),
                     std::vector<float>(given.output.size())};
  const Window& window = problem.window;
  const int64_t height = problem.input[1];
  const int64_t width = problem.input[2];
  for (int64_t pixel = 0; pixel < element_count(problem.output) / problem.output[3]; ++pixel) {
    const int64_t row = pixel / problem.output[2];
    for (int64_t tap = 0; tap < window.size[0] * window.size[1]; ++tap) {
      const int64_t y = row % problem.output[1] * window.stride[0] +
                        tap / window.size[1] * window.dilation[0] - window.padding[0];
      const int64_t x = pixel % problem.output[2] * window.stride[1] +
                        tap % window.size[1] * window.dilation[1] - window.padding[1];
      if (y < 0 || y >= height || x < 0 || x >= width) continue;
      add_tap(problem, given, results, (row / problem.output[1] * height + y) * width + x, tap,
              pixel);
    }
  }
  return results;
}

/// Winograd's tiles of 4x4 are not exact. A wrong term would still move an integer sum by a whole.
std::vector<float> without_rounding_errors(std::vector<float> sums) {
  for (float& sum : sums) {
    if (std::abs(sum - std::round(sum)) < 0.02F) sum = std::round(sum);
  }
  return sums;
}

/// [rows, columns] becomes [columns, rows].
std::vector<float> transposed(const std::vector<float>& matrix, size_t rows) {
  std::vector<float> result(matrix.size());
  const size_t columns = matrix.size() / rows;
  for (size_t i = 0; i < matrix.size(); ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

/// With Winograd's tiles of that side, or with the kernels' own choice if it is 0.
Tensors results_of(const ConvolutionProblem& problem, Tensors given, int threads, int side) {
  const auto run = [&](Pass pass, auto tiled, const auto& a, const auto& b, const auto& like) {
    const auto kernel =
        side == 0 ? make_convolution(problem, pass, threads) : tiled(problem, side, threads);
    return run_guarded(*kernel, threads, a, b, like.size());
  };
  const auto images = static_cast<size_t>(problem.batch_last ? problem.input[0] : 1);
  for (auto* image : {&given.input, &given.output}) *image = transposed(*image, images);
  Tensors found = {
      run(Pass::input_gradient, winograd::make_input_gradient, given.output, given.filter,
          given.input),
      run(Pass::filter_gradient, winograd::make_filter_gradient, given.input, given.output,
          given.filter),
      run(Pass::forward, winograd::make_convolution, given.input, given.filter, given.output)};
  for (auto* image : {&found.input, &found.output})
    *image = transposed(*image, image->size() / images);
  return found;
}

void expect_right_convolution(const ConvolutionProblem& problem, int most_threads = 3,
                              int side = 0) {
  const Window& window = problem.window;
  const Shape filter = {window.size[0], window.size[1], problem.input[3] / problem.groups,
                        problem.output[3]};
  const auto values = [](const Shape& shape, unsigned seed) {
    return small_integers(static_cast<size_t>(element_count(shape)), seed);
  };
  const Tensors given = {values(problem.input, 1), values(filter, 2), values(problem.output, 3)};
  const Tensors expected = reference(problem, given);
  for (int threads = 1; threads <= most_threads; ++threads) {
    SCOPED_TRACE(text(problem.input, " by ", filter, " to ", problem.output, ", stride ",
                      std::span(window.stride), ", padding ", std::span(window.padding),
                      ", dilation ", std::span(window.dilation), ", threads ", threads));
    const Tensors found = results_of(problem, given, threads, side);
    EXPECT_EQ(side == 4 ? without_rounding_errors(found.output) : found.output, expected.output);
    EXPECT_EQ(without_rounding_errors(found.input), expected.input);
    EXPECT_EQ(without_rounding_errors(found.filter), expected.filter);
  }
}

/// A square window, with the output's size as PyTorch gives it.
ConvolutionProblem layer(const Shape& input, int64_t channels, int64_t size, int64_t stride,
                         int64_t padding, int64_t groups = 1) {
  const auto outputs = [&](int64_t inputs) { return (inputs + 2 * padding - size) / stride + 1; };
  return {.input = input,
          .output = {input[0], outputs(input[1]), outputs(input[2]), channels},
          .window = {{size, size}, {stride, stride}, {padding, padding}},
          .groups = groups};
}

TEST(Convolution, StemsWithFewChannelsAreRight) {
  expect_right_convolution(layer({5, 28, 28, 1}, 10, 5, 1, 0));
  expect_right_convolution(layer({5, 12, 12, 10}, 20, 5, 1, 0));
  expect_right_convolution(layer({2, 23, 26, 3}, 64, 7, 2, 3));
  expect_right_convolution(layer({2, 30, 29, 1}, 32, 3, 1, 1));
  expect_right_convolution(layer({2, 32, 32, 3}, 40, 16, 16, 0));
}

TEST(Convolution, LayersLargerThanOneBlockAreRight) {
  expect_right_convolution(layer({2, 7, 6, 70}, 130, 3, 1, 1));
  expect_right_convolution(layer({3, 9, 8, 48}, 96, 3, 2, 1));
  expect_right_convolution(layer({2, 3, 3, 400}, 33, 3, 1, 1));
  expect_right_convolution(layer({2, 3, 3, 17}, 400, 3, 2, 1));
  expect_right_convolution(layer({2, 31, 27, 16}, 16, 3, 1, 1));
  expect_right_convolution(layer({3, 12, 11, 130}, 200, 2, 2, 1), 2);
}

TEST(Convolution, WinogradTilesAreRight) {
  // Ragged edges, each padding, several blocks of channels, and several batches and shares of
  // tiles.
  for (const int side : {2, 4}) {
    expect_right_convolution(layer({2, 1, 1, 16}, 16, 3, 1, 1), 2, side);
    expect_right_convolution(layer({2, 7, 10, 16}, 48, 3, 1, 1), 2, side);
    expect_right_convolution(layer({2, 7, 6, 80}, 16, 3, 1, 0), 3, side);
    expect_right_convolution(layer({1, 2, 3, 96}, 208, 3, 1, 2), 2, side);
    expect_right_convolution(layer({3, 3, 4, 16}, 16, 3, 1, 3), 1, side);
    expect_right_convolution(layer({1, 47, 46, 16}, 16, 3, 1, 1), 3, side);
  }
}

TEST(Convolution, WinogradTilesRoundLittleWorseThanDirectSums) {
  const ConvolutionProblem problem = layer({1, 16, 16, 64}, 32, 3, 1, 1);
  const Tensors given = {fractions(16 * 16 * 64, 1), fractions(3 * 3 * 64 * 32, 2),
                         fractions(16 * 16 * 32, 3)};
  const Tensors expected = reference(problem, given);
  for (const auto& [side, bound] : {std::pair(2, 1e-6), std::pair(4, 3e-6)}) {
    const Tensors found = results_of(problem, given, 1, side);
    for (const auto part : {&Tensors::input, &Tensors::filter, &Tensors::output}) {
      double wrong = 0;
      double all = 0;
      for (size_t i = 0; i < (found.*part).size(); ++i) {
        wrong += std::pow((found.*part)[i] - (expected.*part)[i], 2);
        all += std::pow((expected.*part)[i], 2);
      }
      EXPECT_LT(std::sqrt(wrong / all), bound) << "side " << side;
    }
  }
}

TEST(Convolution, WinogradTilesAreChosenWhereTheyPay) {
  const auto sides = [](const ConvolutionProblem& problem) {
    using enum Pass;
    const auto side = [&](Pass pass) { return winograd::choose_side(problem, pass).side; };
    return std::vector{side(forward), side(input_gradient), side(filter_gradient)};
  };
  EXPECT_EQ(sides(layer({8, 32, 32, 64}, 64, 3, 1, 1)), std::vector({2, 4, 4}));
  EXPECT_EQ(sides(layer({1, 3, 3, 512}, 512, 3, 1, 1)), std::vector({0, 0, 0}));
  EXPECT_EQ(sides(layer({8, 32, 32, 64}, 66, 3, 1, 1)), std::vector({0, 0, 0}));
  EXPECT_EQ(sides(layer({8, 32, 32, 64}, 64, 3, 2, 1)), std::vector({0, 0, 0}));
}

TEST(Convolution, PointwiseLayersAreRight) {
  expect_right_convolution(layer({3, 13, 11, 24}, 144, 1, 1, 0));
  expect_right_convolution(layer({3, 13, 11, 24}, 50, 1, 2, 0));
  expect_right_convolution(layer({3, 13, 11, 24}, 18, 1, 1, 2, 3));
}

TEST(Convolution, DepthwiseLayersAreRight) {
  for (const int64_t channels : {2, 7, 16, 35, 96, 149}) {
    expect_right_convolution(layer({2, 13, 12, channels}, channels, 3, 1, 1, channels));
    expect_right_convolution(layer({2, 13, 12, channels}, channels, 3, 2, 1, channels));
    expect_right_convolution(layer({1, 6, 9, channels}, channels, 7, 1, 3, channels));
  }
  expect_right_convolution(layer({3, 30, 31, 40}, 40, 3, 1, 1, 40));
  expect_right_convolution(layer({3, 3, 3, 960}, 960, 3, 1, 1, 960));
}

TEST(Convolution, SlidingWindowsAreRight) {
  for (const auto& [size, stride] : {std::pair(3, 1), {3, 2}, {5, 1}, {5, 2}, {7, 1}}) {
    for (const int64_t padding : {0, size / 2, size}) {
      for (const Shape& input :
           {Shape{2, 7, 10, 16}, Shape{1, 8, 7, 48}, Shape{3, 1, 2, 16}, Shape{1, 7, 31, 16}}) {
        if (input[1] + 2 * padding < size) continue;
        const ConvolutionProblem problem = layer(input, input[3], size, stride, padding, input[3]);
        ASSERT_NE(make_sliding(problem, Pass::forward, 1), nullptr);
        expect_right_convolution(problem);
      }
    }
  }
  expect_right_convolution(layer({2, 45, 30, 32}, 32, 3, 1, 1, 32));
  // The other axis may have any window.
  expect_right_convolution({{2, 20, 6, 16}, {2, 6, 6, 16}, {{4, 3}, {3, 1}, {1, 1}, {2, 1}}, 16});
}

TEST(Convolution, APixelThatNoWindowReadsLeavesTheFiltersGradientFinite) {
  const ConvolutionProblem problem = layer({1, 6, 6, 16}, 16, 3, 2, 0, 16);
  std::vector<float> image(576, 1);
  for (const int pixel : {5, 30}) image[size_t{16} * pixel] = NAN;
  EXPECT_EQ(run_guarded(*make_convolution(problem, Pass::filter_gradient, 1), 1, image,
                        std::vector<float>(64, 1), 144),
            std::vector<float>(144, 4));
}

TEST(Convolution, VectorsOfImagesAreRight) {
  for (ConvolutionProblem problem :
       {layer({35, 9, 8, 3}, 2, 5, 1, 0), layer({96, 5, 14, 2}, 11, 3, 1, 1),
        layer({64, 4, 4, 4}, 6, 3, 2, 4, 2), layer({16, 5, 6, 17}, 3, 2, 3, 1),
        layer({21, 11, 9, 5}, 3, 1, 1, 0), layer({17, 24, 25, 1}, 10, 5, 1, 2)}) {
    problem.batch_last = true;
    expect_right_convolution(problem);
  }
}

TEST(Convolution, VectorsOfImagesAreChosenWhereTheyPay) {
  EXPECT_TRUE(prefers_batch_last(layer({64, 12, 12, 8}, 2, 5, 1, 0)));
  EXPECT_FALSE(prefers_batch_last(layer({1, 12, 12, 8}, 2, 5, 1, 0)));
  EXPECT_FALSE(prefers_batch_last(layer({64, 12, 12, 8}, 32, 5, 1, 0)));
}

TEST(Convolution, GroupsAndChannelMultipliersAreRight) {
  expect_right_convolution(layer({2, 9, 9, 64}, 32, 3, 1, 1, 2));
  expect_right_convolution(layer({2, 9, 9, 32}, 32, 3, 2, 1, 8));
  expect_right_convolution(layer({2, 9, 9, 6}, 18, 3, 1, 1, 6));
  expect_right_convolution(layer({2, 9, 9, 18}, 6, 3, 1, 1, 6));
}

TEST(Convolution, ALongSignalIsRight) {
  expect_right_convolution({.input = {1, 1, 3000, 2},
                            .output = {1, 1, 750, 5},
                            .window = {.size = {1, 401}, .stride = {1, 4}, .padding = {0, 200}}});
}

// Outputs may stop short of the image or pass it, and windows may lie wholly in the padding.
TEST(Convolution, AnyWindowIsRight) {
  std::minstd_rand random(1);
  const auto up_to = [&](unsigned most) { return static_cast<int64_t>(random() % most) + 1; };
  for (int trial = 0; trial < 400; ++trial) {
    const int64_t images = up_to(3);
    const bool depthwise = trial % 4 == 0;
    const int64_t groups = up_to(depthwise ? 20 : 2);
    const auto channels = [&] { return groups * up_to(depthwise ? 1 : 22); };
    expect_right_convolution({.input = {images, up_to(9), up_to(9), channels()},
                              .output = {images, up_to(6), up_to(6), channels()},
                              .window = {.size = {up_to(4), up_to(4)},
                                         .stride = {up_to(4), up_to(4)},
                                         .padding = {up_to(6) - 2, up_to(6) - 2},
                                         .dilation = {up_to(4), up_to(4)}},
                              .groups = groups},
                             1 + trial % 2);
  }
}

TEST(Convolution, AFilterGradientHasTheSameBitsOnEveryRun) {
  const ConvolutionProblem problem = layer({16, 20, 20, 3}, 8, 3, 1, 1);
  const auto input = fractions(16 * 20 * 20 * 3, 1);
  const auto gradient = fractions(16 * 20 * 20 * 8, 2);
  const auto kernel = make_convolution(problem, Pass::filter_gradient, 3);
  const auto first = run_guarded(*kernel, 3, input, gradient, 3 * 3 * 3 * 8);
  for (int run = 0; run < 10; ++run) {
    EXPECT_EQ(run_guarded(*kernel, 3, input, gradient, first.size()), first);
  }
}

TEST(Convolution, ScratchMemoryDoesNotGrowWithTheImage) {
  const ConvolutionProblem tiled = layer({64, 512, 512, 64}, 64, 3, 1, 1);
  const ConvolutionProblem direct = layer({64, 512, 512, 64}, 64, 3, 2, 1);
  for (const Pass pass : {Pass::forward, Pass::input_gradient, Pass::filter_gradient}) {
    EXPECT_LE(make_convolution(direct, pass, 2)->scratch_bytes(), size_t{2} << 20);
    EXPECT_LE(make_convolution(tiled, pass, 2)->scratch_bytes(), size_t{4} << 20);
  }
}

}  // namespace
}  // namespace penlight::kernels
