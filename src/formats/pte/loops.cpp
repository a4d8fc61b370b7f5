#include "formats/pte/loops.h"

#include <algorithm>

namespace penlight::formats::pte {
namespace {

using schema::InstructionKind;

bool calls(const Instruction& instruction, std::string_view name, size_t operands) {
  return instruction.kind == InstructionKind::kernel && instruction.operands.size() >= operands &&
         instruction.results.size() == 1 &&
         instruction.callee.string(schema::operator_name::kName) == name;
}

void require_loop_form(bool condition, size_t position) {
  require(condition, ErrorCode::unsupported, "instruction ", position,
          ": a loop that neither torch.scan nor torch.map made is not supported");
}

void turn_into_move(Instruction& copy) {
  copy = {
      .kind = InstructionKind::move, .operands = {copy.operands[1]}, .results = {copy.operands[0]}};
}

Loop take_loop(Plan& plan, size_t start, size_t jump) {
  std::vector<Instruction>& all = plan.instructions;
  require_loop_form(jump >= start + 3 && calls(all[jump - 2], "executorch_prim::add", 2) &&
                        calls(all[jump - 1], "executorch_prim::eq", 2),
                    jump);
  const size_t counter = all[jump - 2].operands[0];
  const auto holds = [&](size_t index, int64_t number) {
    const auto* found = std::get_if<int64_t>(&plan.values[index].literal.value);
    return found != nullptr && *found == number;
  };
  require_loop_form(holds(counter, 0) && holds(all[jump - 2].operands[1], 1), jump);

  Loop loop = {.end = jump + 1};
  for (size_t position = start; position < jump - 2; ++position) {
    Instruction& instruction = all[position];
    const std::vector<size_t> x = instruction.operands;
    if (calls(instruction, "aten::select_copy", 3) && x[2] == counter && holds(x[1], 0)) {
      loop.sequences.push_back(x[0]);
      loop.slices.push_back(instruction.results[0]);
      instruction = {.operands = {x[0]}, .results = instruction.results};
    } else if (calls(instruction, "executorch_prim::et_copy_index", 2) &&
               instruction.results[0] == counter) {
      loop.stacks.push_back(x[0]);
      loop.outputs[position] = x[1];
      instruction = {.operands = {x[1]}, .results = {x[0]}};
    } else if (calls(instruction, "aten::copy_", 2)) {
      loop.carries.push_back(x[0]);
      turn_into_move(instruction);
    } else {
      require_loop_form(std::ranges::count(x, counter) == 0, position);
    }
  }
  require_loop_form(!loop.sequences.empty(), jump);
  for (size_t position = jump - 2; position <= jump; ++position) all[position] = {};
  // Each carry's first value is copied in just before.
  for (size_t position = start; position-- > 0 && calls(all[position], "aten::copy_", 2);) {
    if (std::ranges::count(loop.carries, all[position].operands[0]) > 0)
      turn_into_move(all[position]);
  }
  return loop;
}

}  // namespace

std::map<size_t, Loop> take_loops(Plan& plan, Allowance& allowance) {
  std::map<size_t, Loop> loops;
  size_t last_end = 0;
  for (size_t position = 0; position < plan.instructions.size(); ++position) {
    const Instruction& jump = plan.instructions[position];
    if (jump.kind != InstructionKind::jump_if_false || jump.destination > position) continue;
    const size_t start = jump.destination;
    require(start >= last_end, ErrorCode::unsupported, "instruction ", position,
            ": a loop within a loop is not supported in a .pte; use a .pt2");
    allowance.spend(position - start);
    last_end = (loops[start] = take_loop(plan, start, position)).end;
  }
  return loops;
}

}  // namespace penlight::formats::pte
