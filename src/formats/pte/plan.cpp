#include "formats/pte/plan.h"

#include <algorithm>

namespace penlight::formats::pte {
namespace {

using schema::InstructionKind;
using schema::kContent;
using schema::ValueKind;

void read_tensor(const Table& tensor, const Container& container, Value& value) {
  namespace field = schema::tensor;
  // PyTorch numbers the complex types 8 to 10, and their parts 5 to 7.
  const auto type = tensor.number<int8_t>(field::kType);
  const bool is_complex = type >= 8 && type <= 10;
  value.layout = {dtype_of(is_complex ? type - 3 : type), tensor.numbers<int32_t>(field::kSizes),
                  tensor.numbers<uint8_t>(field::kOrder)};
  value.layout.is_complex = is_complex;
  require(tensor.number<int32_t>(field::kStorageOffset) == 0, ErrorCode::unsupported,
          "a tensor with a storage offset is not supported");
  value.dynamism = tensor.number<schema::Dynamism>(field::kDynamism);
  value.requires_grad = tensor.number<uint8_t>(field::kRequiresGrad) != 0;

  const Table extra = tensor.table(field::kExtra);
  value.name = extra.string(schema::extra::kName);
  value.external = extra.number<uint8_t>(schema::extra::kExternal) != 0;
  expect_valid(!value.external || !value.name.empty(), "an external tensor has no name");

  // An empty tensor shares its offset with its neighbour, and so must not be placed by it.
  if (value.layout.byte_size() == 0) return;
  if (const Table allocation = tensor.table(field::kAllocation)) {
    const uint64_t high = allocation.number<uint32_t>(schema::allocation::kOffsetHigh);
    value.address = {allocation.number<uint32_t>(schema::allocation::kArena),
                     high << 32 | allocation.number<uint32_t>(schema::allocation::kOffsetLow)};
    expect_valid(value.is_planned() && value.address.offset < uint64_t{kMaxElements},
                 "a tensor lies outside every arena");
  }
  const auto data = tensor.number<uint32_t>(field::kData);
  if (data == 0 || value.external) return;
  value.bytes = value.is_planned() ? container.initial_value(
                                         extra.number<int64_t>(schema::extra::kInitialValues), data)
                                   : container.constant(data);
}

template <class Number>
Argument literal_list(const std::vector<Number>& numbers) {
  Argument::List list;
  for (const Number number : numbers) list.push_back({number});
  return {std::move(list)};
}

void read_items(const std::vector<int64_t>& indices, size_t value_count, Value& list) {
  list.items.emplace();
  for (const int64_t index : indices) {
    const bool is_none = index == -1 && list.kind == ValueKind::optional_tensor_list;
    list.items->push_back(is_none ? std::nullopt
                                  : std::optional(checked_index(index, value_count, "value")));
  }
}

Value read_value(const Table& entry, size_t index, size_t count, const Container& container) {
  Value value{.kind = ValueKind{entry.tag(kContent)}, .address = {0, index}};
  const Table table = entry.choice(kContent);
  switch (value.kind) {
    case ValueKind::none:
      break;
    case ValueKind::integer:
      value.literal = {table.number<int64_t>(kContent)};
      break;
    case ValueKind::boolean:
      value.literal = {table.number<uint8_t>(kContent) != 0};
      break;
    case ValueKind::real:
      value.literal = {table.number<double>(kContent)};
      break;
    case ValueKind::string:
      value.literal = {std::string(table.string(kContent))};
      break;
    case ValueKind::tensor:
      read_tensor(table, container, value);
      break;
    case ValueKind::real_list:
      value.literal = literal_list(table.numbers<double, double>(kContent));
      break;
    case ValueKind::boolean_list:
      value.literal = literal_list(table.numbers<uint8_t, bool>(kContent));
      break;
    case ValueKind::integer_list:
      read_items(table.numbers<int64_t>(kContent), count, value);
      break;
    case ValueKind::tensor_list:
    case ValueKind::optional_tensor_list:
      read_items(table.numbers<int32_t>(kContent), count, value);
      break;
    default:
      fail(ErrorCode::unsupported, "values of kind ", entry.tag(kContent), " are not supported");
  }
  return value;
}

std::vector<Value> read_values(const std::vector<Table>& entries, const Container& container) {
  std::vector<Value> values;
  values.reserve(entries.size());
  for (const Table& entry : entries) {
    values.push_back(read_value(entry, values.size(), entries.size(), container));
  }
  for (const Value& value : values) {
    if (!value.items) continue;
    for (const std::optional<size_t> item : *value.items) {
      expect_valid(!item || values[*item].kind < ValueKind::string, "a list holds a list or text");
    }
  }
  return values;
}

std::vector<size_t> read_indices(const Table& table, Field field, size_t value_count) {
  std::vector<size_t> indices;
  for (const int64_t index : table.numbers<int32_t>(field)) {
    indices.push_back(checked_index(index, value_count, "value"));
  }
  return indices;
}

/// A kernel's arguments are its operands, then its `out` arguments, then its return value, which
/// repeats them. An operator on numbers, a view and one that works in place have no `out`.
void separate_results(Instruction& call, const std::vector<Value>& values, Allowance& allowance) {
  std::vector<size_t>& operands = call.operands;
  expect_valid(operands.size() >= 2, "a call has fewer than two arguments");
  const size_t returned = operands.back();
  operands.pop_back();
  if (is_in_place(call.callee.string(schema::operator_name::kName))) {
    call.results = {returned};
  } else if (const auto& items = values[returned].items) {
    allowance.spend(items->size());
    for (const std::optional<size_t> item : *items) {
      expect_valid(item.has_value(), "a call returns None");
      call.results.push_back(*item);
    }
    const size_t outs = values[operands.back()].items ? 1 : items->size();
    expect_valid(outs <= operands.size(), "a call has more results than arguments");
    operands.resize(operands.size() - outs);
  } else {
    call.results = {returned};
    if (operands.back() == returned) operands.pop_back();
  }
}

}  // namespace

bool is_in_place(std::string_view name) { return name.ends_with('_') && !name.ends_with("__"); }

Plan::Plan(const Table& table, Container& container)
    : name(table.string(schema::plan::kName)),
      values(read_values(table.tables(schema::plan::kValues), container)),
      inputs(read_indices(table, schema::plan::kInputs, values.size())),
      outputs(read_indices(table, schema::plan::kOutputs, values.size())),
      input_tree(table.table(schema::plan::kTrees).string(schema::trees::kInputs)),
      output_tree(table.table(schema::plan::kTrees).string(schema::trees::kOutputs)) {
  const std::vector<Table> operators = table.tables(schema::plan::kOperators);
  const std::vector<Table> delegates = table.tables(schema::plan::kDelegates);
  const std::vector<Table> chains = table.tables(schema::plan::kChains);
  require(chains.size() <= 1, ErrorCode::unsupported, "several chains are not supported");
  if (chains.empty()) return;

  const std::vector<Table> entries = chains[0].tables(schema::chain::kInstructions);
  container.calls.spend(entries.size());
  for (const Table& entry : entries) {
    Instruction& instruction =
        instructions.emplace_back(Instruction{InstructionKind{entry.tag(kContent)}});
    const Table fields = entry.choice(kContent);
    const auto value_in = [&](Field field) {
      return checked_index(fields.number<int32_t>(field), values.size(), "value");
    };
    switch (instruction.kind) {
      case InstructionKind::kernel:
        instruction.callee =
            item_at(operators, fields.number<int32_t>(schema::call::kCallee), "operator");
        instruction.operands = read_indices(fields, schema::call::kArguments, values.size());
        separate_results(instruction, values, container.arguments);
        break;
      case InstructionKind::delegate:
        instruction.callee =
            item_at(delegates, fields.number<int32_t>(schema::call::kCallee), "delegate");
        instruction.operands = read_indices(fields, schema::call::kArguments, values.size());
        break;
      case InstructionKind::move:
        instruction.operands = {value_in(schema::move::kFrom)};
        instruction.results = {value_in(schema::move::kTo)};
        break;
      case InstructionKind::jump_if_false:
        instruction.operands = {value_in(schema::jump::kCondition)};
        instruction.destination = checked_index(fields.number<int32_t>(schema::jump::kDestination),
                                                entries.size() + 1, "instruction");
        break;
      case InstructionKind::free:
        break;
      default:
        fail(ErrorCode::unsupported, "instructions of kind ", entry.tag(kContent),
             " are not supported");
    }
  }
}

}  // namespace penlight::formats::pte
