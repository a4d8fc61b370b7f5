#include "plan/loop.h"

#include <algorithm>

#include "plan/inlining.h"

namespace penlight::plan {

using namespace graph;
using kernels::Instruction;

namespace {

class LoopWriter {
 public:
  explicit LoopWriter(const Task& task) : task_(task) {
    problem_.shape = shape_of(task.cuts);
    for (const Access& read : task.reads) {
      problem_.inputs.push_back({read.dtype, read.strides_in(task.cuts)});
    }
    for (const Store& store : task.stores) {
      int result = store.source ? value(store.source) : load(0);
      const bool at_once = task.row != 0 && store.reduced_row() == task.row;
      if (at_once) result = reduce(result, store.reduction);
      problem_.outputs.push_back({result, store.target.strides_in(task.cuts),
                                  at_once ? Reduction::none : store.reduction});
    }
  }

  kernels::ElementwiseProblem result() && { return std::move(problem_); }

 private:
  /// What the task does not read, it computes.
  int value(Value operand) {
    const auto known = std::ranges::find(known_, operand, &std::pair<Value, int>::first);
    if (known != known_.end()) return known->second;
    const int result = compute(operand);
    known_.emplace_back(operand, result);
    return result;
  }

  int compute(Value operand) {
    const Value base = base_of(operand);
    if (task_.reads_from(base.id())) {
      const Access access = access_of(operand).repeated(task_.cuts.back() / operand.size());
      const auto read = std::ranges::find(task_.reads, access);
      return load(static_cast<int>(read - task_.reads.begin()));
    }
    if (base != operand) return value(base);
    const Node& node = base.node();
    if (node.primitive == Primitive::scalar) {
      return add({.kind = Instruction::Kind::constant,
                  .dtype = base.dtype(),
                  .real = node.get<Scalar>().real,
                  .integer = node.get<Scalar>().integer});
    }
    if (node.primitive == Primitive::reduce) {
      return reduce(value(node.operands[0]), node.get<Reduction>());
    }
    Instruction instruction{.dtype = base.dtype(), .function = node.get<Function>()};
    for (size_t index = 0; index < node.operands.size(); ++index) {
      instruction.operands[index] = value(node.operands[index]);
    }
    const bool is_copy = base.is(Function::cast) && base.dtype() == base.operand(0).dtype();
    return is_copy ? instruction.operands[0] : add(instruction);
  }

  int load(int input) {
    const auto earlier = std::ranges::find_if(problem_.instructions, [&](const Instruction& other) {
      return other.kind == Instruction::Kind::load && other.operands[0] == input;
    });
    if (earlier != problem_.instructions.end()) {
      return static_cast<int>(earlier - problem_.instructions.begin());
    }
    return add(
        {.kind = Instruction::Kind::load, .dtype = task_.reads[input].dtype, .operands = {input}});
  }

  int reduce(int source, Reduction reduction) {
    const auto earlier = std::ranges::find_if(problem_.instructions, [&](const Instruction& other) {
      return other.operands[0] == source && other.reduction == reduction;
    });
    if (earlier != problem_.instructions.end()) {
      return static_cast<int>(earlier - problem_.instructions.begin());
    }
    return add({.kind = Instruction::Kind::reduce,
                .dtype = problem_.instructions[source].dtype,
                .operands = {source},
                .reduction = reduction});
  }

  int add(const Instruction& instruction) {
    problem_.instructions.push_back(instruction);
    return static_cast<int>(problem_.instructions.size()) - 1;
  }

  const Task& task_;
  kernels::ElementwiseProblem problem_;
  std::vector<std::pair<Value, int>> known_;
};

}  // namespace

kernels::ElementwiseProblem describe_loop(const Task& task) { return LoopWriter(task).result(); }

}  // namespace penlight::plan
