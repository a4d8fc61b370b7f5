#include "formats/pte/method_reader.h"

#include <algorithm>
#include <set>
#include <utility>

#include "formats/pte/dataflow.h"
#include "formats/pte/delegates.h"
#include "formats/pte/loops.h"
#include "formats/pte/operators.h"
#include "formats/pte/weights.h"
#include "formats/pytree.h"

namespace penlight::formats::pte {
namespace {

using schema::InstructionKind;

void add_variables(const Argument& argument, std::set<uint32_t>& variables) {
  if (const auto* variable = std::get_if<Variable>(&argument.value)) {
    variables.insert(variable->index);
  } else if (const auto* list = std::get_if<Argument::List>(&argument.value)) {
    for (const Argument& item : *list) add_variables(item, variables);
  }
}

/// Adds the variables that the body uses but does not define.
void add_free_variables(const Body& body, std::set<uint32_t>& variables) {
  for (const Argument& output : body.outputs) add_variables(output, variables);
  for (const Call& call : body.calls) {
    for (const NamedArgument& given : call.arguments) add_variables(given.argument, variables);
  }
  for (const Call& call : body.calls) {
    for (const std::optional<Variable>& result : call.results) {
      if (result) variables.erase(result->index);
    }
  }
}

class MethodReader {
 public:
  MethodReader(Plan plan, std::span<const std::string> trained, Container& container)
      : plan_(std::move(plan)),
        trained_(trained),
        builder_(container, plan_.name),
        memory_(plan_, builder_) {}

  Method read() && {
    method().joint = !trained_.empty();
    separate_delegate_results(plan_, builder_.container);
    if (method().joint) check_joint_outputs();
    loops_ = take_loops(plan_, builder_.container.arguments);
    place_constant_views(plan_);
    weight_values_ = add_weights(plan_, trained_, builder_);
    for (size_t i = 0; i < weight_values_.size(); ++i) {
      memory_.write(weight_values_[i], method().weights[i].variables[0]);
      weight_at_[plan_.values[weight_values_[i]].address] = i;
    }
    read_inputs();
    read_instructions(0, plan_.instructions.size(), 0);
    builder_.place.clear();
    read_outputs();
    read_gradients();
    read_updates();
    if (method().joint) check_for_stale_copies(method(), weight_values_.size());
    return std::move(method());
  }

 private:
  /// A branch ends by moving its results to values that the other branch moves its own to.
  struct Branch {
    std::shared_ptr<Body> body = std::make_shared<Body>();
    std::vector<size_t> targets;
  };

  Method& method() { return builder_.method; }

  /// They are the user's outputs, the gradients and then the parameters. The file also says where
  /// each part starts, but miscounts if any buffer is mutated.
  void check_joint_outputs() const {
    const auto is_parameter = [&](size_t index) {
      const Value& value = plan_.values[index];
      return value.external || value.bytes || (value.is_tensor() && value.layout.byte_size() == 0);
    };
    if (plan_.outputs.size() > 2 * trained_.size() &&
        std::ranges::all_of(std::span(plan_.outputs).last(trained_.size()), is_parameter)) {
      return;
    }
    // A parameter that only a delegate uses is moved into it.
    if (std::ranges::count(plan_.instructions, InstructionKind::delegate, &Instruction::kind) > 0) {
      refuse_stale_copy("a parameter");
    }
    fail(ErrorCode::invalid_file, "its outputs do not end in a loss, ", trained_.size(),
         " gradients and their parameters");
  }

  /// A number or a string among the inputs was fixed at export, and is left out.
  void read_inputs() {
    const std::vector<std::string> names = input_names(plan_.input_tree, plan_.inputs.size());
    size_t symbol_count = 0;
    for (size_t i = 0; i < plan_.inputs.size(); ++i) {
      const Value& value = plan_.values[plan_.inputs[i]];
      if (!value.is_tensor()) continue;
      Input input{name_or_position(names[i], "input", method().inputs.size()), value.layout.dtype};
      for (const int64_t size : value.layout.shape) {
        Dimension& dimension = input.dimensions.emplace_back(Dimension{.size = size});
        // The file bounds every size of a dynamic tensor, and does not say which ones vary.
        if (value.dynamism == schema::Dynamism::fixed || size <= 1) continue;
        dimension.symbol = text("s", symbol_count++);
        if (value.dynamism == schema::Dynamism::bounded) dimension.maximum = size;
      }
      input.is_complex = value.layout.is_complex;
      if (input.is_complex) input.dimensions.push_back({.size = 2});
      method().inputs.push_back(std::move(input));
      memory_.write(plan_.inputs[i], method().body.inputs.emplace_back(builder_.new_variable()));
    }
  }

  size_t user_output_count() const { return plan_.outputs.size() - 2 * trained_.size(); }

  void read_outputs() {
    const std::vector<std::string> names = output_names(plan_.output_tree, user_output_count());
    std::vector<Argument>& outputs = method().body.outputs;
    for (size_t i = 0; i < user_output_count(); ++i) {
      const schema::ValueKind kind = plan_.values[plan_.outputs[i]].kind;
      if (kind == schema::ValueKind::none || kind >= schema::ValueKind::string) continue;
      method().output_names.push_back(name_or_position(names[i], "output", outputs.size()));
      outputs.push_back(memory_.read(plan_.outputs[i]));
    }
    expect_valid(!method().joint || !outputs.empty(), "there is no loss among the outputs");
  }

  void read_gradients() {
    for (size_t i = 0; i < trained_.size(); ++i) {
      const size_t gradient = plan_.outputs[user_output_count() + i];
      const Value& parameter =
          plan_.values[plan_.outputs[user_output_count() + trained_.size() + i]];
      const auto weight = weight_at_.find(parameter.address);
      expect_valid(weight != weight_at_.end(), "the parameter '", trained_[i], "' has no value");
      if (plan_.values[gradient].kind == schema::ValueKind::none) continue;
      expect_valid(plan_.values[gradient].layout.shape == parameter.layout.shape,
                   "the gradient of '", trained_[i], "' has shape ",
                   plan_.values[gradient].layout.shape, ", not ", parameter.layout.shape);
      method().weights[weight->second].gradient = memory_.read_tensor(gradient);
    }
  }

  void read_updates() {
    for (size_t i = 0; i < weight_values_.size(); ++i) {
      Weight& weight = method().weights[i];
      if (!memory_.holds(weight_values_[i], weight.variables[0])) {
        weight.update = memory_.read_tensor(weight_values_[i]);
      }
    }
  }

  /// Returns the values that were moved to.
  std::vector<size_t> read_instructions(size_t position, size_t end, int depth) {
    std::vector<size_t> moved;
    while (position < end) {
      const Instruction& instruction = plan_.instructions[position];
      builder_.place = text("instruction ", position);
      if (const auto loop = loops_.extract(position)) {
        require(depth == 0, ErrorCode::unsupported, "a loop within a branch is not supported");
        position = read_loop(position, loop.mapped());
        continue;
      }
      if (instruction.kind == InstructionKind::jump_if_false) {
        position = read_conditional(position, end, depth);
        continue;
      }
      try {
        for (const size_t result : instruction.results) {
          require(depth == 0 || !weight_at_.contains(plan_.values[result].address),
                  ErrorCode::unsupported, "a branch that writes to a buffer is not supported");
        }
        if (instruction.kind == InstructionKind::kernel) read_kernel(instruction);
        if (instruction.kind == InstructionKind::delegate) {
          read_delegate(instruction, plan_, memory_, builder_);
        }
        if (instruction.kind == InstructionKind::move) {
          read_move(instruction);
          moved.push_back(instruction.results[0]);
        }
      } catch (const Failure& failure) {
        throw failure.within(text("instruction ", position));
      }
      ++position;
    }
    return moved;
  }

  void read_kernel(const Instruction& instruction) {
    const std::string_view name = instruction.callee.string(schema::operator_name::kName);
    std::vector<Argument> operands;
    for (const size_t operand : instruction.operands) operands.push_back(memory_.read(operand));
    Call call = functional_call(name, instruction.callee.string(schema::operator_name::kOverload),
                                std::move(operands));
    const std::vector<size_t>& results = instruction.results;
    if (!results.empty() && plan_.values[results[0]].is_tensor()) {
      call.result_dtype = plan_.values[results[0]].layout.dtype;
      call.gives_complex = plan_.values[results[0]].layout.is_complex;
    }
    const Call& added = builder_.add(std::move(call), results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const Variable result = added.results[i].value();
      if (is_in_place(name)) memory_.write(instruction.operands[0], result);
      if (name == "executorch_prim::et_view") {
        memory_.alias(results[i], result);
      } else {
        memory_.write(results[i], result);
      }
    }
  }

  void read_move(const Instruction& move) {
    const Argument source = memory_.read(move.operands[0]);
    const auto* variable = std::get_if<Variable>(&source.value);
    require(variable != nullptr, ErrorCode::unsupported,
            "a branch that returns a plain number or a list is not supported");
    memory_.write(move.results[0], *variable);
  }

  Branch read_branch(size_t begin, size_t end, int depth) {
    builder_.container.arguments.spend(memory_.size() + method().body.variable_count);
    Branch branch;
    const Dataflow before = memory_;
    std::swap(method().body.calls, branch.body->calls);
    branch.targets = read_instructions(begin, end, depth);
    for (const size_t target : branch.targets) branch.body->outputs.push_back(memory_.read(target));
    std::swap(method().body.calls, branch.body->calls);
    memory_ = before;
    return branch;
  }

  /// Adds it as a call of `scan`, and returns the position that follows it.
  size_t read_loop(size_t position, const Loop& loop) {
    const auto read_all = [&](const std::vector<size_t>& values) {
      Argument::List list;
      for (const size_t value : values) list.push_back(memory_.read(value));
      return list;
    };
    const Argument::List carries = read_all(loop.carries);
    const Argument::List sequences = read_all(loop.sequences);

    builder_.container.arguments.spend(memory_.size() + method().body.variable_count);
    const auto body = std::make_shared<Body>();
    const Dataflow before = memory_;
    std::swap(method().body.calls, body->calls);
    for (const auto* values : {&loop.carries, &loop.slices}) {
      for (const size_t value : *values)
        memory_.write(value, body->inputs.emplace_back(builder_.new_variable()));
    }
    Argument::List outputs;
    for (const auto& [place, value] : loop.outputs) {
      read_instructions(std::exchange(position, place), place, 1);
      outputs.push_back(memory_.read(value));
    }
    read_instructions(position, loop.end, 1);
    body->outputs = read_all(loop.carries);
    body->outputs.insert(body->outputs.end(), outputs.begin(), outputs.end());
    std::swap(method().body.calls, body->calls);
    memory_ = before;

    std::set<uint32_t> captured;
    add_free_variables(*body, captured);
    for (const Variable input : body->inputs) captured.erase(input.index);
    Argument::List invariants;
    for (const uint32_t index : captured)
      invariants.push_back({body->inputs.emplace_back(Variable{index})});
    body->variable_count = method().body.variable_count;
    const Call& added =
        builder_.add({"higher_order.scan",
                      "default",
                      {{{}, {body}}, {{}, {carries}}, {{}, {sequences}}, {{}, {invariants}}}},
                     body->outputs.size());
    for (size_t i = 0; i < added.results.size(); ++i) {
      memory_.write(i < carries.size() ? loop.carries[i] : loop.stacks[i - carries.size()],
                    added.results[i].value());
    }
    return loop.end;
  }

  /// `torch.cond` is a jump over the first branch, which ends in a jump over the second.
  /// Returns the position that follows both.
  size_t read_conditional(size_t position, size_t end, int depth) {
    const Instruction& jump = plan_.instructions[position];
    const size_t second_start = jump.destination;
    const Instruction* skip = second_start > position + 1 && second_start <= end
                                  ? &plan_.instructions[second_start - 1]
                                  : nullptr;
    require(skip != nullptr && skip->kind == InstructionKind::jump_if_false &&
                skip->destination >= second_start && skip->destination <= end,
            ErrorCode::unsupported, builder_.place,
            ": a jump that torch.cond did not make is not supported");
    require(depth < kMaxNesting, ErrorCode::unsupported, "branches nest more than ", kMaxNesting,
            " deep");
    const Argument condition = memory_.read(jump.operands[0]);
    const Branch first = read_branch(position + 1, second_start - 1, depth + 1);
    const Branch second = read_branch(second_start, skip->destination, depth + 1);
    builder_.place = text("instruction ", position);
    expect_valid(first.targets == second.targets, builder_.place,
                 ": the branches differ in their results");

    std::set<uint32_t> captured;
    add_free_variables(*first.body, captured);
    add_free_variables(*second.body, captured);
    Argument::List operands;
    for (const uint32_t index : captured) operands.push_back({Variable{index}});
    Call call{"higher_order.cond", "default", {{{}, condition}}};
    for (const std::shared_ptr<Body>& body : {first.body, second.body}) {
      body->variable_count = method().body.variable_count;
      for (const uint32_t index : captured) body->inputs.push_back({index});
      call.arguments.push_back({{}, {body}});
    }
    call.arguments.push_back({{}, {std::move(operands)}});
    const Call& added = builder_.add(std::move(call), first.targets.size());
    for (size_t i = 0; i < first.targets.size(); ++i) {
      memory_.write(first.targets[i], added.results[i].value());
    }
    return skip->destination;
  }

  Plan plan_;
  std::span<const std::string> trained_;
  Builder builder_;
  Dataflow memory_;
  /// Those that have yet to be read.
  std::map<size_t, Loop> loops_;
  /// The value that each of the plan's own weights is. Those of delegates follow them.
  std::vector<size_t> weight_values_;
  std::map<Address, size_t> weight_at_;
};

}  // namespace

Method read_method(Plan plan, std::span<const std::string> trained, Container& container) {
  return MethodReader(std::move(plan), trained, container).read();
}

}  // namespace penlight::formats::pte
