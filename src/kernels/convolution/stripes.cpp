#include "kernels/convolution/stripes.h"

#include <algorithm>
#include <array>

#include "core/buffer.h"
#include "kernels/convolution/winograd/winograd.h"
#include "kernels/products/partial_sums.h"

namespace penlight::kernels {
namespace {

/// A stripe's input and output together should fill a part of the second-level cache.
constexpr int64_t kStripeFloats = 32 * 1024;
/// A smaller layer stays in the caches anyway, and threads share it more evenly in tiles.
constexpr int64_t kSmallestStripedLayer = 12 * kStripeFloats;
/// Each stripe reads or writes the whole filter, which must stay in the cache too, and takes at
/// least so many multiplications for each weight.
constexpr int64_t kLargestStripedFilter = 64 * 1024;
constexpr int64_t kFewestStripePixels = 128;
constexpr size_t kMostCompanionOperands = 32;

int64_t pixels_of(const Shape& image) { return image[0] * image[1] * image[2]; }

int64_t filter_size_of(const ConvolutionProblem& problem) {
  const auto [height, width] = problem.window.size;
  return height * width * problem.input[3] / problem.groups * problem.output[3];
}

/// The problem for so many units.
ConvolutionProblem stripe_of(ConvolutionProblem problem, const Shares& stripes, int64_t units) {
  const bool is_images = stripes.units == problem.input[0];
  for (Shape* image : {&problem.input, &problem.output}) {
    *image = {units, is_images ? (*image)[1] : 1, is_images ? (*image)[2] : 1, (*image)[3]};
  }
  return problem;
}

size_t float_bytes(int64_t floats) {
  return static_cast<size_t>(round_up(floats * int64_t{sizeof(float)}, kAlignment));
}

/// Scratch memory holds that of the two passes, then each worker's, and then the tasks' partial
/// sums of a filter's gradient.
class StripedKernel final : public Kernel {
 public:
  StripedKernel(StripedConvolution convolution, int threads)
      : own_(std::move(convolution)),
        sums_(own_.pass == Pass::filter_gradient ? filter_size_of(own_.problem) : 0),
        // Each task of a filter's gradient has a copy to add.
        tasks_(sums_ == 0 ? own_.stripes.count
                          : std::min<int64_t>(own_.stripes.count, threads == 1 ? 1 : 2 * threads)) {
    const auto& [units, count] = own_.stripes;
    for (const int64_t size : {units / count, ceil_div(units, count)}) {
      KernelPointer& kernel = kernels_[size - units / count];
      if (!kernel)
        kernel = make_convolution(stripe_of(own_.problem, own_.stripes, size), own_.pass, 1);
      inner_bytes_ = std::max(inner_bytes_, kernel->scratch_bytes());
    }
    inner_bytes_ = static_cast<size_t>(round_up(static_cast<int64_t>(inner_bytes_), kAlignment));
    const int64_t unit = element_count(own_.problem.input) / units;
    input_bytes_ = own_.before.pass ? float_bytes(ceil_div(units, count) * unit) : 0;
    worker_bytes_ = inner_bytes_ + input_bytes_ + float_bytes(sums_);
    after_offset_ = own_.before.pass ? own_.before.pass->scratch_bytes() : 0;
    workers_offset_ = after_offset_ + (own_.after.pass ? own_.after.pass->scratch_bytes() : 0);
    sums_offset_ = workers_offset_ + worker_bytes_ * static_cast<size_t>(threads);
  }

  size_t scratch_bytes() const override { return sums_offset_ + float_bytes((tasks_ - 1) * sums_); }
  size_t table_bytes() const override { return 2 * kernels_[0]->table_bytes(); }
  const char* arithmetic() const override { return kernels_[0]->arithmetic(); }

  void run(const Call& call) const noexcept override {
    const Pointers before_operands = pick(call, own_.before.operands);
    const Pointers after_operands = pick(call, own_.after.operands);
    const Call before = {before_operands.data(), call.scratch, call.pool};
    const Call after = {after_operands.data(), call.scratch + after_offset_, call.pool};
    if (own_.before.pass) own_.before.pass->begin(before);
    if (own_.after.pass) own_.after.pass->begin(after);

    auto* const result = static_cast<float*>(call.operands[own_.operands.back()]);
    auto* const partial_sums = reinterpret_cast<float*>(call.scratch + sums_offset_);
    call.pool.for_each(tasks_, [&](int64_t task, int worker) {
      std::byte* const memory =
          call.scratch + workers_offset_ + worker_bytes_ * static_cast<size_t>(worker);
      auto* const input = reinterpret_cast<float*>(memory + inner_bytes_);
      auto* const term = reinterpret_cast<float*>(memory + inner_bytes_ + input_bytes_);
      float* const sum = task == 0 ? result : partial_sums + (task - 1) * sums_;
      const Interval stripes = share_of(own_.stripes.count, task, tasks_);
      for (int64_t stripe = stripes.begin; stripe < stripes.end; ++stripe) {
        if (call.cancellation.requested()) return;
        Pointers operands = operands_of(call, stripe);
        if (own_.before.pass) {
          own_.before.pass->run(before, stripe, input);
          operands[0] = input;
        }
        if (sums_ > 0) operands[2] = stripe == stripes.begin ? sum : term;
        kernel_of(stripe).run({operands.data(), memory, alone_});
        if (stripe != stripes.begin) add_partial_sums(alone_, sum, term, 1, sums_);
        if (own_.after.pass) own_.after.pass->run(after, stripe, nullptr);
      }
    });
    if (sums_ > 0) add_partial_sums(call.pool, result, partial_sums, tasks_ - 1, sums_);
    if (own_.after.pass) own_.after.pass->end(after);
  }

 private:
  using Pointers = std::array<void*, kMostCompanionOperands>;

  static Pointers pick(const Call& call, const std::vector<size_t>& places) {
    Pointers pointers = {};
    for (size_t i = 0; i < places.size(); ++i) pointers[i] = call.operands[places[i]];
    return pointers;
  }

  const Kernel& kernel_of(int64_t stripe) const {
    const auto& [units, count] = own_.stripes;
    return *kernels_[share_of(units, stripe, count).size() - units / count];
  }

  /// The convolution's, with each image moved on to the stripe.
  Pointers operands_of(const Call& call, int64_t stripe) const {
    Pointers operands = pick(call, own_.operands);
    const auto move = [&](size_t index, const Shape& image) {
      const int64_t first = own_.stripes.rows_of(stripe, pixels_of(image)).begin;
      operands[index] = static_cast<float*>(operands[index]) + first * image[3];
    };
    const ConvolutionProblem& problem = own_.problem;
    const bool goes_back = own_.pass == Pass::input_gradient;
    const size_t last = own_.operands.size() - 1;
    if (!own_.before.pass) move(0, goes_back ? problem.output : problem.input);
    move(sums_ > 0 ? 1 : last, goes_back ? problem.input : problem.output);
    if (problem.epilogue.adds) move(last - 1, problem.output);
    return operands;
  }

  const StripedConvolution own_;
  /// The elements of a filter's gradient; 0 in the other passes.
  const int64_t sums_;
  const int64_t tasks_;
  /// For the shorter stripes and the longer ones.
  KernelPointer kernels_[2];
  mutable ThreadPool alone_{1};
  size_t inner_bytes_ = 0;
  size_t input_bytes_ = 0;
  size_t worker_bytes_ = 0;
  size_t after_offset_ = 0;
  size_t workers_offset_ = 0;
  size_t sums_offset_ = 0;
};

}  // namespace

std::optional<Shares> choose_stripes(const ConvolutionProblem& problem, Pass pass, int threads) {
  const int64_t pixels = pixels_of(problem.output);
  const int64_t floats = element_count(problem.input) + element_count(problem.output);
  const bool is_pointwise = problem.window == Window() && problem.input[1] == problem.output[1] &&
                            problem.input[2] == problem.output[2];
  const bool is_depthwise = problem.groups == problem.input[3];
  const int64_t units = is_pointwise ? pixels : problem.input[0];
  const int64_t most = is_depthwise ? units : std::min(units, pixels / kFewestStripePixels);
  int64_t count = std::min(round_up(ceil_div(floats, kStripeFloats), threads), most);
  if (count < int64_t{4} * threads) count -= count % threads;
  if (count < 2 || floats < kSmallestStripedLayer || problem.batch_last ||
      filter_size_of(problem) > kLargestStripedFilter || low_bits(problem.filter_encoding) != 0 ||
      winograd::choose_side(problem, pass).side != 0) {
    return std::nullopt;
  }
  return Shares{units, count};
}

KernelPointer make_striped(StripedConvolution convolution, int threads) {
  return std::make_unique<StripedKernel>(std::move(convolution), threads);
}

}  // namespace penlight::kernels
