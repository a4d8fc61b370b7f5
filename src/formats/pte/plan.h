// A method as a .pte stores it: a table of values, and instructions that read and write them.
#pragma once

#include <compare>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/program.h"
#include "formats/pte/container.h"
#include "formats/pte/layout.h"
#include "formats/pte/schema.h"

namespace penlight::formats::pte {

/// Where a value is kept while ExecuTorch runs. Arenas count from 1; a value that lies in none has
/// a place of its own in arena 0, at its index.
struct Address {
  uint32_t arena = 0;
  uint64_t offset = 0;

  auto operator<=>(const Address&) const = default;
};

struct Value {
  bool is_tensor() const { return kind == schema::ValueKind::tensor; }
  bool is_planned() const { return address.arena != 0; }

  schema::ValueKind kind = schema::ValueKind::none;
  Address address;
  /// Of None, a number, a string or a list of reals or booleans. A call may overwrite a number.
  Argument literal;
  /// Of any other list, the indices of its items, none of which is a list; nothing is None.
  std::optional<std::vector<std::optional<size_t>>> items;

  // The rest describes a tensor. If it is dynamic, its sizes are upper bounds.
  Layout layout;
  schema::Dynamism dynamism = schema::Dynamism::fixed;
  bool requires_grad = false;
  /// Most have none.
  std::string_view name;
  /// Whether a .ptd holds its elements, under its name.
  bool external = false;
  /// Its elements, or its initial ones, if the .pte holds them.
  std::optional<Buffer> bytes;
};

/// Operands and results are indices of values.
struct Instruction {
  schema::InstructionKind kind = schema::InstructionKind::free;
  /// The operator or the delegate.
  Table callee;
  /// Of a delegate, its results too: only its own graph tells them apart.
  std::vector<size_t> operands;
  std::vector<size_t> results;
  /// Of a jump.
  size_t destination = 0;
};

/// Every index in it is in range.
struct Plan {
  Plan(const Table& table, Container& container);

  std::string_view name;
  std::vector<Value> values;
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::string_view input_tree;
  std::string_view output_tree;
  std::vector<Instruction> instructions;
};

/// Whether the operator, such as "aten::copy_", writes to its first operand.
bool is_in_place(std::string_view name);

}  // namespace penlight::formats::pte
