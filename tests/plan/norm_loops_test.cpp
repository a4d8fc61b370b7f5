// The loops that the compiler makes of a batch norm must be those that the kernels have written
// out.
#include "kernels/elementwise/norm_loops.h"

#include <gmock/gmock.h>

#include <cmath>

#include "autodiff/autodiff.h"
#include "plan/loop.h"
#include "plan/schedule.h"
#include "running.h"

namespace penlight::plan {
namespace {

using namespace graph;
using kernels::Gate;
using kernels::NormFormula;

/// The output and all gradients. The products keep the loops apart, as convolutions do.
Values normalized_layer(Bench& bench, int64_t rows, int64_t channels, double lowest,
                        double highest) {
  const Values weights = {bench.input({3, channels}), bench.input({channels}),
                          bench.input({channels})};
  const Value x = matmul(bench.input({rows, 3}), weights[0]);
  const Value normal = normalize(x, {0}, weights[1], weights[2], 1e-5).output;
  const Value y = matmul(saturate(normal, lowest, highest), bench.input({channels, 2}));
  Values results = autodiff::gradients(mean(y * bench.input({rows, 2}), {0, 1}), weights);
  results.push_back(y);
  return results;
}

using Found = std::pair<NormFormula, Gate>;

std::vector<Found> norm_loops_of(double lowest, double highest) {
  Bench bench;
  std::vector<Found> found;
  CompileOptions options;
  options.observer = [&](std::string_view pass, const Computation& computation) {
    if (pass != "fold_constants") return;
    for (const Task& task : make_schedule(computation, /*fuse=*/true).tasks) {
      if (!task.is_loop()) continue;
      const kernels::ElementwiseProblem problem = describe_loop(task);
      const auto loop = kernels::elementwise::recognize_norm_loop(
          problem, kernels::elementwise::choose_tiling(problem, 1));
      if (loop) found.emplace_back(loop->formula, loop->gate);
    }
  };
  bench.compile({.outputs = normalized_layer(bench, 200, 32, lowest, highest)}, options);
  return found;
}

TEST(NormLoops, AreFoundInBothPasses) {
  for (const auto& [highest, gate] : {std::pair(6.0, Gate::between), {HUGE_VAL, Gate::above}}) {
    EXPECT_THAT(norm_loops_of(0, highest),
                testing::ElementsAre(Found{NormFormula::moments, Gate::open},
                                     Found{NormFormula::activation, Gate::open},
                                     Found{NormFormula::gradient_sums, gate},
                                     Found{NormFormula::gradient, gate}));
  }
}

TEST(NormLoops, GiveTheValuesOfTheirInstructions) {
  for (const auto& [rows, channels] : {std::pair(35, 16), {2051, 48}, {33, 2064}, {38, 101}}) {
    for (const auto& [lowest, highest] :
         {std::pair(-0.5, 1.0), {0.25, HUGE_VAL}, {-HUGE_VAL, HUGE_VAL}, {-HUGE_VAL, 1.0}}) {
      Bench bench;
      bench.expect_same_as_unoptimized(normalized_layer(bench, rows, channels, lowest, highest));
    }
  }
}

/// The output and all gradients of three convolutions, of which the second is depthwise, each with
/// a norm and a clamp.
Values convolution_block(Bench& bench, const Shape& input, int64_t channels, int64_t stride) {
  Values weights;
  const auto weight = [&](const Shape& shape) { return weights.emplace_back(bench.input(shape)); };
  const auto layer = [&](Value x, const Shape& filter, const Sliding& sliding) {
    const auto side = [&](int64_t axis) {
      return ceil_div(x.size(axis), sliding.window.stride[0]);
    };
    const Value y = convolution(x, weight(filter), sliding, {side(1), side(2)});
    const Value scale = weight({filter[3], 1, 1});
    const Value normal =
        normalize(move_axis(y, 3, 1), {0, 2, 3}, scale, weight(scale.shape()), 1e-5).output;
    return move_axis(saturate(normal, 0, 6), 1, 3);
  };
  Value x = layer(bench.input(input), {1, 1, input[3], channels}, {});
  x = layer(x, {3, 3, 1, channels}, {{{3, 3}, {stride, stride}, {1, 1}}, channels});
  x = layer(x, {1, 1, channels, 16}, {});
  Values results = autodiff::gradients(mean(x * bench.input(x.shape()), {0, 1, 2, 3}), weights);
  results.push_back(x);
  return results;
}

TEST(NormLoops, RunInStripesWithTheirConvolutions) {
  for (const auto& [input, channels, stride] :
       {std::tuple(Shape{4, 41, 43, 3}, 48, 1), {Shape{9, 37, 39, 2}, 99, 2}}) {
    Bench bench;
    const Plan plan =
        bench.expect_same_as_unoptimized(convolution_block(bench, input, channels, stride));
    const auto is_striped = [](const Step& step) {
      return step.detail.ends_with("with its norms");
    };
    EXPECT_GE(std::ranges::count_if(plan.steps, is_striped), 6);
  }
}

TEST(NormLoops, MomentsAreExactFarFromZero) {
  constexpr int64_t kRows = 4098;
  const core::Tensor x = core::Tensor::zeros(DType::float32, {kRows, 3});
  for (int64_t row = 0; row < kRows; ++row) {
    const std::span<float> values = x.elements<float>().subspan(static_cast<size_t>(3 * row));
    values[0] = 1234.567F;
    values[1] = row % 2 == 0 ? 99999 : 100001;
    values[2] = row < kRows / 2 ? -4 : 2;
  }
  Bench bench;
  const Node& both = moments(bench.input(x)).node();
  const std::vector<Floats> found = bench.run(bench.compile({{both.result(0), both.result(1)}}));
  EXPECT_THAT(found[0], testing::Pointwise(testing::FloatEq(), Floats{1234.567F, 1e5, -1}));
  EXPECT_THAT(found[1], testing::Pointwise(testing::FloatNear(1e-5F), Floats{0, 1, 9}));
}

}  // namespace
}  // namespace penlight::plan
