#include <algorithm>

#include <cmath>

#include "kernels/elementwise/norm_loops.h"
#include "kernels/products/gemm_tiles.h"

namespace penlight::kernels::elementwise {
namespace {

/// With fewer, setting the factors out costs more than the loop saves.
constexpr int64_t kFewestNormRows = 32;

/// Each of its tests takes an instruction, and notes in `loop` what it finds there. Once a test has
/// failed, the notes mean nothing.
class NormMatcher {
 public:
  NormMatcher(const ElementwiseProblem& problem, const Tiling& tiling)
      : instructions_(problem.instructions), tiling_(tiling) {
    loop.factors.fill(NormLoop::kAbsent);
    for (const Instruction& x : instructions_) varies_.push_back(varies_by_row(x));
  }

  bool is_activation(int index) {
    for (const auto& [function, factor] :
         {std::pair(Function::minimum, kNormHighest), {Function::maximum, kNormLowest}}) {
      if (!is(index, function)) continue;
      const Instruction& limit = instructions_[operand(index, 1)];
      if (limit.kind != Instruction::Kind::constant || std::isnan(limit.real)) return false;
      peel(index, function, factor);
    }
    return is_affine(index);
  }

  bool is_gradient(int index) {
    if (!is(index, Function::add)) return false;
    int direct = operand(index, 0);
    int correction = operand(index, 1);
    return peel(direct, Function::multiply, kNormGain) && is_gated(direct) &&
           peel(correction, Function::add, kNormOffset) &&
           peel(correction, Function::multiply, kNormSlope) && is_distance(correction);
  }

  /// Of the terms of the two sums.
  bool are_sums(int first, int second) {
    if (!is(second, Function::multiply) || operand(second, 0) != first) return false;
    const int distance = operand(second, 1);
    loop.formula = distance == first ? NormFormula::moments : NormFormula::gradient_sums;
    return is_distance(distance) && (distance == first || is_gated(first));
  }

  NormLoop loop;

 private:
  bool is(int index, Function function) const {
    const Instruction& instruction = instructions_[index];
    return instruction.kind == Instruction::Kind::apply && instruction.function == function;
  }
  int operand(int index, int which) const { return instructions_[index].operands[which]; }

  /// Of an instruction whose operands have been seen.
  bool varies_by_row(const Instruction& instruction) const {
    if (instruction.kind == Instruction::Kind::constant) return false;
    if (instruction.kind == Instruction::Kind::load) {
      return tiling_.rows.strides[instruction.operands[0]] != 0;
    }
    const auto operands =
        std::span(instruction.operands).first(kFunctions[instruction.function].operand_count);
    return instruction.function == Function::random ||
           std::ranges::any_of(operands, [&](int other) { return varies_[other]; });
  }

  static bool note(int& place, int found) {
    if (place == NormLoop::kAbsent) place = found;
    return place == found;
  }

  bool is_factor(int index, NormFactor factor) {
    return !varies_[index] && note(loop.factors[factor], index);
  }

  bool is_array(int index, int& place) const {
    const int input = operand(index, 0);
    return instructions_[index].kind == Instruction::Kind::load &&
           tiling_.columns.strides[input] == 1 &&
           tiling_.rows.strides[input] == tiling_.columns.size && note(place, input);
  }

  bool is_zero(int index) const {
    const Instruction& instruction = instructions_[index];
    return instruction.kind == Instruction::Kind::constant && instruction.real == 0;
  }

  /// If it is `function` of something and a factor, moves `index` on to that something.
  bool peel(int& index, Function function, NormFactor factor) {
    if (!is(index, function) || !is_factor(operand(index, 1), factor)) return false;
    index = operand(index, 0);
    return true;
  }

  bool is_affine(int index) {
    return peel(index, Function::add, kNormShift) && peel(index, Function::multiply, kNormScale) &&
           is_array(index, loop.x);
  }

  bool is_distance(int index) {
    return peel(index, Function::subtract, kNormCentre) && is_array(index, loop.x);
  }

  bool is_gated(int index) {
    if (!is(index, Function::select)) return is_array(index, loop.dy);
    int condition = operand(index, 0);
    if (is_zero(operand(index, 1))) {
      loop.gate = Gate::above;
      return peel(condition, Function::less_equal, kNormLowest) && is_affine(condition) &&
             is_array(operand(index, 2), loop.dy);
    }
    loop.gate = Gate::between;
    if (!is(condition, Function::multiply) && !is(condition, Function::minimum)) return false;
    const int lower = operand(condition, 0);
    int upper = operand(condition, 1);
    return is(lower, Function::less) && is_factor(operand(lower, 0), kNormLowest) &&
           peel(upper, Function::less, kNormHighest) && upper == operand(lower, 1) &&
           is_affine(upper) && is_array(operand(index, 1), loop.dy) && is_zero(operand(index, 2));
  }

  const std::vector<Instruction>& instructions_;
  const Tiling& tiling_;
  std::vector<bool> varies_;
};

/// A part of a vector is slow, and the interpreter fills its vectors from several short rows.
bool is_mostly_ragged(int64_t channels) {
  const int64_t lanes = gemm_table().lanes;
  return channels % lanes != 0 && channels < 6 * lanes;
}

/// Whether the problem is [rows, channels] in float32, and each output is dense or a sum of rows.
bool has_norm_shape(const ElementwiseProblem& problem, const Tiling& tiling) {
  const auto is_plain = [](const Instruction& x) {
    const bool compares = x.dtype == DType::boolean && x.kind == Instruction::Kind::apply;
    return x.kind != Instruction::Kind::reduce && (x.dtype == DType::float32 || compares);
  };
  if (tiling.loops.size() != 2 || tiling.rows.size < kFewestNormRows ||
      is_mostly_ragged(tiling.columns.size) || problem.inputs.size() > kMostNormInputs ||
      !std::ranges::all_of(problem.instructions, is_plain)) {
    return false;
  }
  const bool sums = problem.outputs.size() == 2;
  for (size_t i = 0; i < problem.outputs.size(); ++i) {
    const size_t place = problem.inputs.size() + i;
    if (problem.outputs[i].reduction != (sums ? Reduction::sum : Reduction::none) ||
        problem.instructions[problem.outputs[i].instruction].dtype != DType::float32 ||
        tiling.columns.strides[place] != 1 ||
        tiling.rows.strides[place] != (sums ? 0 : tiling.columns.size)) {
      return false;
    }
  }
  return problem.outputs.size() <= 2;
}

}  // namespace

std::optional<NormLoop> recognize_norm_loop(const ElementwiseProblem& problem,
                                            const Tiling& tiling) {
  if (!has_norm_shape(problem, tiling)) return {};
  const int first = problem.outputs.front().instruction;
  const int last = problem.outputs.back().instruction;
  NormMatcher matcher(problem, tiling);
  NormLoop& loop = matcher.loop;
  bool matches = false;
  if (problem.outputs.size() == 2) {
    // The second sum's term is made from the first's.
    loop.swaps_sums = first > last;
    matches = matcher.are_sums(std::min(first, last), std::max(first, last));
  } else {
    NormMatcher other = matcher;
    other.loop.formula = NormFormula::activation;
    if (other.is_activation(first)) return other.loop;
    loop.formula = NormFormula::gradient;
    matches = matcher.is_gradient(first);
  }
  return matches ? std::optional(loop) : std::nullopt;
}

}  // namespace penlight::kernels::elementwise
