// An elementwise problem is tiled (elementwise/tiling.h), compiled to steps over one tile
// (program.h) and interpreted (interpreter.h). This file shares the tiles between threads.
#include "kernels/elementwise/elementwise.h"

#include <algorithm>

#include "core/buffer.h"
#include "core/selection.h"
#include "kernels/elementwise/interpreter.h"
#include "kernels/elementwise/norm_loops.h"

namespace penlight::kernels {
namespace {

using elementwise::Interpreter;
using elementwise::Tiling;

/// Each task computes whole elements of every output.
class ElementwiseKernel : public Kernel {
 public:
  ElementwiseKernel(const ElementwiseProblem& problem, const Tiling& tiling, int threads)
      : interpreter_(problem, tiling),
        operand_count_(problem.inputs.size() + problem.outputs.size()),
        groups_(tiling.groups),
        tiles_per_group_(tiling.tiles_per_group),
        tasks_(tiling.tasks),
        workers_(tasks_ > 1 ? threads : 1) {}

  size_t scratch_bytes() const override { return workers_ * interpreter_.scratch_bytes(); }

  void run(const Call& call) const noexcept override {
    if (tasks_ == 1) {
      interpreter_.run(prepare(call, 0), 0, groups_ * tiles_per_group_);
      return;
    }
    call.pool.for_each(tasks_, [&](int64_t task, int worker) {
      interpreter_.run(prepare(call, worker), groups_ * task / tasks_ * tiles_per_group_,
                       groups_ * (task + 1) / tasks_ * tiles_per_group_);
    });
  }

 protected:
  /// The worker's scratch memory, with the operands' addresses filled in.
  std::byte* prepare(const Call& call, int worker) const {
    std::byte* scratch = call.scratch + worker * interpreter_.scratch_bytes();
    std::transform(call.operands, call.operands + operand_count_, Interpreter::operands(scratch),
                   [](void* operand) { return reinterpret_cast<uintptr_t>(operand); });
    return scratch;
  }

  Interpreter interpreter_;
  size_t operand_count_;
  int64_t groups_;
  int64_t tiles_per_group_;
  int64_t tasks_;
  size_t workers_;
};

/// Each task reduces a chunk of one group. A second, smaller problem then reduces the chunks.
class ChunkedKernel : public ElementwiseKernel {
 public:
  ChunkedKernel(const ElementwiseProblem& problem, const Tiling& tiling, int threads)
      : ElementwiseKernel(problem, tiling, threads), chunks_(tiling.chunks) {
    ElementwiseProblem merge;
    for (size_t i = 0; i < problem.outputs.size(); ++i) {
      if (problem.outputs[i].reduction != Reduction::none) add_partial(problem, i, merge);
    }
    merge_ = make_elementwise(merge, threads);

    size_t end = std::max(ElementwiseKernel::scratch_bytes(), merge_->scratch_bytes());
    for (Partial& partial : partials_) {
      partial.offset = end;
      end += round_up(chunks_ * partial.chunk_bytes, kAlignment);
    }
    table_offset_ = end;
  }

  size_t scratch_bytes() const override {
    return table_offset_ + round_up(2 * partials_.size() * sizeof(void*), kAlignment);
  }

  void run(const Call& call) const noexcept override {
    call.pool.for_each(tasks_, [&](int64_t task, int worker) {
      const int64_t chunk = task % chunks_;
      const int64_t first = task / chunks_ * tiles_per_group_;
      std::byte* scratch = prepare(call, worker);
      for (const Partial& partial : partials_) {
        Interpreter::operands(scratch)[partial.operand] = reinterpret_cast<uintptr_t>(
            call.scratch + partial.offset + chunk * partial.chunk_bytes);
      }
      interpreter_.run(scratch, first + tiles_per_group_ * chunk / chunks_,
                       first + tiles_per_group_ * (chunk + 1) / chunks_);
    });
    auto** operands = reinterpret_cast<void**>(call.scratch + table_offset_);
    for (size_t i = 0; i < partials_.size(); ++i) {
      operands[i] = call.scratch + partials_[i].offset;
      operands[partials_.size() + i] = call.operands[partials_[i].operand];
    }
    merge_->run({operands, call.scratch, call.pool});
  }

 private:
  /// One copy of an output for each chunk.
  struct Partial {
    size_t operand = 0;
    int64_t chunk_bytes = 0;
    size_t offset = 0;
  };

  /// The outputs that reduce are dense and equally large, so `merge` sees each as a vector.
  void add_partial(const ElementwiseProblem& problem, size_t index, ElementwiseProblem& merge) {
    const ElementwiseProblem::Output& output = problem.outputs[index];
    int64_t size = 1;
    for (size_t axis = 0; axis < problem.shape.size(); ++axis) {
      if (output.strides[axis] != 0) size *= problem.shape[axis];
    }
    const DType dtype = problem.instructions[output.instruction].dtype;
    const DType computed = elementwise::computed_type(dtype);
    partials_.push_back(
        {problem.inputs.size() + index, size * static_cast<int64_t>(element_size(computed))});

    const auto input = static_cast<int>(merge.inputs.size());
    merge.shape = {chunks_, size};
    merge.inputs.push_back({computed, {size, 1}});
    merge.instructions.push_back({Instruction::Kind::load, computed, Function::cast, {input}});
    merge.instructions.push_back({Instruction::Kind::apply, dtype, Function::cast, {2 * input}});
    merge.outputs.push_back({2 * input + 1, {0, 1}, output.reduction});
  }

  int64_t chunks_;
  std::vector<Partial> partials_;
  size_t table_offset_ = 0;
  KernelPointer merge_;
};

}  // namespace

KernelPointer make_elementwise(const ElementwiseProblem& problem, int threads) {
  const Tiling tiling = elementwise::choose_tiling(problem, threads);
  if constexpr (is_selected("kernel.convolution")) {
    if (elementwise::recognize_norm_loop(problem, tiling)) {
      const Shares shares = shares_of_rows(tiling.rows.size, tiling.columns.size, threads);
      return make_row_kernel(elementwise::make_norm_pass(problem, shares), shares);
    }
  }
  if (tiling.chunks > 1) return std::make_unique<ChunkedKernel>(problem, tiling, threads);
  return std::make_unique<ElementwiseKernel>(problem, tiling, threads);
}

}  // namespace penlight::kernels
