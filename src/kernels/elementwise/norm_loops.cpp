#include "kernels/elementwise/norm_loops.h"

#include <algorithm>
#include <cmath>

#include "core/buffer.h"

namespace penlight::kernels::elementwise {
namespace {

/// The problem that writes the loop's factors, as [kNormFactors, channels], from the same inputs.
ElementwiseProblem factors_problem(const ElementwiseProblem& problem, const Tiling& tiling,
                                   const NormLoop& loop) {
  ElementwiseProblem factors = {.shape = {tiling.columns.size},
                                .instructions = problem.instructions};
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    factors.inputs.push_back({problem.inputs[i].dtype, {tiling.columns.strides[i]}});
  }
  // Of the factors that are absent, only the limits are read.
  for (int factor = 0; factor < kNormFactors; ++factor) {
    int index = loop.factors[factor];
    if (index == NormLoop::kAbsent) {
      index = static_cast<int>(factors.instructions.size());
      factors.instructions.push_back({.kind = Instruction::Kind::constant,
                                      .real = factor == kNormLowest ? -INFINITY : INFINITY});
    }
    factors.outputs.push_back({index, {1}});
  }
  return factors;
}

/// Sums each of two [blocks, channels] matrices, whose rows alternate.
ElementwiseProblem totals_problem(int64_t blocks, int64_t channels) {
  ElementwiseProblem totals = {.shape = {blocks, channels}};
  for (int i = 0; i < 2; ++i) {
    totals.inputs.push_back({DType::float32, {2 * channels, 1}});
    totals.instructions.push_back({.kind = Instruction::Kind::load, .operands = {i}});
    totals.outputs.push_back({i, {0, 1}, Reduction::sum});
  }
  return totals;
}

/// Scratch memory holds the factors, each block's sums, and the memory of the two small kernels.
class NormPass final : public RowPass {
 public:
  NormPass(const ElementwiseProblem& problem, const Tiling& tiling, const Shares& shares)
      : loop_(recognize_norm_loop(problem, tiling).value_or(NormLoop())),
        input_count_(problem.inputs.size()),
        rows_(tiling.rows.size),
        channels_(tiling.columns.size),
        shares_(shares),
        factors_(make_elementwise(factors_problem(problem, tiling, loop_), 1)) {
    int64_t vectors = kNormFactors;
    if (problem.outputs.size() == 2) {
      const int64_t blocks = shares.count * shares.blocks_per_share(rows_);
      totals_ = make_elementwise(totals_problem(blocks, channels_), 1);
      vectors += 2 * blocks;
    }
    own_bytes_ = round_up(vectors * channels_ * int64_t{sizeof(float)}, kAlignment);
  }

  size_t scratch_bytes() const override {
    const size_t inner =
        std::max(factors_->scratch_bytes(), totals_ ? totals_->scratch_bytes() : 0);
    return static_cast<size_t>(own_bytes_ + round_up(static_cast<int64_t>(inner), kAlignment));
  }

  void begin(const Call& call) const override {
    void* operands[kMostNormInputs + kNormFactors];
    std::copy_n(call.operands, input_count_, operands);
    for (int i = 0; i < kNormFactors; ++i) operands[input_count_ + i] = vector_at(call, i);
    factors_->run({operands, call.scratch + own_bytes_, call.pool});
  }

  void run(const Call& call, int64_t share, float* target) const override {
    const int64_t blocks = totals_ ? shares_.blocks_per_share(rows_) : 1;
    for (int64_t block = 0; block < blocks; ++block) {
      const Interval rows =
          totals_ ? shares_.block_of(share, block, rows_) : shares_.rows_of(share, rows_);
      const auto rows_of = [&](size_t operand) {
        return static_cast<float*>(call.operands[operand]) + rows.begin * channels_;
      };
      NormRows some = {.x = rows_of(loop_.x),
                       .dy = loop_.dy != NormLoop::kAbsent ? rows_of(loop_.dy) : nullptr,
                       .rows = static_cast<ptrdiff_t>(rows.size()),
                       .channels = static_cast<ptrdiff_t>(channels_),
                       .factors = vector_at(call, 0)};
      if (totals_) {
        some.sums = vector_at(call, kNormFactors + 2 * (share * blocks + block));
        std::fill_n(some.sums, 2 * channels_, 0.0F);
      } else {
        some.result = target != nullptr ? target : rows_of(input_count_);
      }
      run_rows_(some);
    }
  }

  void end(const Call& call) const override {
    if (!totals_) return;
    void* const* const outputs = call.operands + input_count_;
    void* const operands[] = {vector_at(call, kNormFactors), vector_at(call, kNormFactors + 1),
                              outputs[loop_.swaps_sums ? 1 : 0], outputs[loop_.swaps_sums ? 0 : 1]};
    totals_->run({operands, call.scratch + own_bytes_, call.pool});
  }

 private:
  float* vector_at(const Call& call, int64_t index) const {
    return reinterpret_cast<float*>(call.scratch) + index * channels_;
  }

  NormLoop loop_;
  size_t input_count_;
  int64_t rows_;
  int64_t channels_;
  Shares shares_;
  int64_t own_bytes_;
  KernelPointer factors_;
  /// Null unless the loop sums.
  KernelPointer totals_;
  void (*run_rows_)(const NormRows&) =
      norm_table().run[static_cast<int>(loop_.formula)][static_cast<int>(loop_.gate)];
};

}  // namespace

RowPassPointer make_norm_pass(const ElementwiseProblem& problem, const Shares& shares) {
  return std::make_unique<NormPass>(problem, choose_tiling(problem, 1), shares);
}

}  // namespace penlight::kernels::elementwise
