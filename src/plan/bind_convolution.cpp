#include "plan/bind_convolution.h"

#include <algorithm>

#include "graph/linear.h"
#include "kernels/convolution/stripes.h"
#include "kernels/elementwise/norm_loops.h"
#include "kernels/norm/moments.h"
#include "passes/encodings.h"
#include "passes/view.h"
#include "plan/loop.h"

namespace penlight::plan {

using namespace graph;
using namespace kernels;

namespace {

RowPassPointer row_pass_of(const Task& task, const Shares& shares) {
  if (task.is_loop()) return elementwise::make_norm_pass(describe_loop(task), shares);
  const Value x = task.node->operands[0];
  return make_moments(x.size() / x.size(-1), x.size(-1), shares);
}

/// Where the part's operands are among the whole's. What only the parts know has place 0.
std::vector<size_t> places_of(const Task& part, const Task& whole) {
  std::vector<size_t> places;
  const auto add = [&](const Access& access) {
    size_t place = 0;
    for (size_t i = 0; i < whole.reads.size(); ++i) {
      if (whole.reads[i] == access) place = i;
    }
    for (size_t i = 0; i < whole.stores.size(); ++i) {
      if (whole.stores[i].target.buffer == access.buffer) place = whole.reads.size() + i;
    }
    places.push_back(place);
  };
  for (const Access& read : part.reads) add(read);
  for (const Store& store : part.stores) add(store.target);
  return places;
}

KernelPointer bind_striped(const Task& task, Pass pass, int threads) {
  StripedConvolution striped = {convolution_of(task), pass};
  striped.stripes = choose_stripes(striped.problem, pass, threads).value_or(Shares());
  for (const Task& part : task.parts) {
    if (part.node == task.node) {
      striped.operands = places_of(part, task);
    } else {
      (striped.operands.empty() ? striped.before : striped.after) = {
          row_pass_of(part, striped.stripes), places_of(part, task)};
    }
  }
  return make_striped(std::move(striped), threads);
}

}  // namespace

std::optional<Pass> convolution_pass(const Task& task) {
  const Primitive primitive = task.node != nullptr ? task.node->primitive : Primitive::map;
  if (primitive == Primitive::convolution) return Pass::forward;
  if (primitive == Primitive::convolution_input_gradient) return Pass::input_gradient;
  if (primitive == Primitive::convolution_filter_gradient) return Pass::filter_gradient;
  return std::nullopt;
}

ConvolutionProblem convolution_of(const Task& task) {
  const Value y = task.node->result();
  const auto& [window, groups, batch_last] = task.node->get<Sliding>();
  const Value right = y.operand(1);
  const Encoding encoding = passes::encoding_of(right);
  const passes::View weights = passes::View::of(right);
  ConvolutionProblem problem = {
      .input = y.operand(0).shape(),
      .output = y.is(Primitive::convolution_filter_gradient) ? right.shape() : y.shape(),
      .window = window,
      .groups = groups,
      .epilogue = task.epilogue,
      .filter_encoding = encoding,
      .filter_strides = low_bits(encoding) != 0 ? weights.strides : Strides(),
      .filter_first = encoding == Encoding::float32 ? 0 : weights.offset,
      .precision = task.precision,
      .batch_last = batch_last,
      .by_image = is_by_image(*task.node)};
  if (y.is(Primitive::convolution_input_gradient)) std::swap(problem.input, problem.output);
  for (Shape* image : {&problem.input, &problem.output}) {
    if (batch_last) std::ranges::rotate(*image, image->end() - 1);
  }
  return problem;
}

KernelPointer bind_convolution(const Task& task, int threads) {
  const Pass pass = convolution_pass(task).value_or(Pass::forward);
  return task.parts.empty() ? make_convolution(convolution_of(task), pass, threads)
                            : bind_striped(task, pass, threads);
}

KernelPointer bind_moments(const Task& task, int threads) {
  const Value x = task.node->operands[0];
  const Shares shares = shares_of_rows(x.size() / x.size(-1), x.size(-1), threads);
  return make_row_kernel(row_pass_of(task, shares), shares);
}

}  // namespace penlight::plan
