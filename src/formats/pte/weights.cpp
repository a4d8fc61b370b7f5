#include "formats/pte/weights.h"

#include <algorithm>
#include <set>

namespace penlight::formats::pte {
namespace {

using Role = Weight::Role;

bool has_elements(const Value& value) { return value.external || value.bytes; }

/// The addresses that the plan reads before it writes them: what they hold outlives a run.
std::set<Address> find_state(const Plan& plan, Allowance& allowance) {
  std::set<Address> touched;
  std::set<Address> state;
  const auto read_one = [&](size_t index) {
    const Value& value = plan.values[index];
    if (value.is_tensor() && touched.insert(value.address).second) state.insert(value.address);
  };
  const auto read = [&](size_t index) {
    const auto& items = plan.values[index].items;
    if (!items) return read_one(index);
    allowance.spend(items->size());
    for (const std::optional<size_t> item : *items) {
      if (item) read_one(*item);
    }
  };
  for (const size_t input : plan.inputs) touched.insert(plan.values[input].address);
  for (const Instruction& instruction : plan.instructions) {
    for (const size_t operand : instruction.operands) read(operand);
    for (const size_t result : instruction.results) touched.insert(plan.values[result].address);
  }
  for (const size_t output : plan.outputs) read(output);
  return state;
}

/// The running means and variances of batch norms, which look like frozen parameters.
std::set<Address> find_statistics(const Plan& plan) {
  constexpr size_t kMean = 3;
  constexpr size_t kVariance = 4;
  std::set<Address> statistics;
  for (const Instruction& call : plan.instructions) {
    if (call.operands.size() > kVariance &&
        call.callee.string(schema::operator_name::kName).starts_with("aten::_native_batch_norm")) {
      statistics.insert(plan.values[call.operands[kMean]].address);
      statistics.insert(plan.values[call.operands[kVariance]].address);
    }
  }
  return statistics;
}

/// Of a tensor that no joint method trains. A file does not tell a frozen parameter from a table
/// of constants, so whatever could train is called a parameter.
Role role_of(const Value& value, bool is_statistic, bool joint) {
  if (value.is_planned() || is_statistic) return Role::buffer;
  const bool is_number = value.layout.shape.empty() && !value.requires_grad;
  if (is_number || !has_elements(value) || (joint && value.name.empty())) return Role::constant;
  if (is_floating(value.layout.dtype)) return Role::parameter;
  return value.name.empty() ? Role::constant : Role::buffer;
}

/// What PyTorch starts a buffer at, as far as its name tells: zeros, but ones for a variance.
void guess_value(Weight& weight) {
  if (!weight.names[0].ends_with("running_var") || weight.value.dtype() != DType::float32) return;
  std::ranges::fill(weight.value.elements<float>(), 1.0F);
}

}  // namespace

// Equal bytes are stored once, so sharing them does not make one tensor a view of another. But
// weights come before the inputs in the table of values, and views after them. A view that could
// be of several equal weights stays a weight of its own.
void place_constant_views(Plan& plan) {
  struct Sharers {
    size_t first = 0;
    size_t count = 0;
  };
  std::map<std::pair<const void*, std::string_view>, Sharers> by_source;
  const size_t first_input = plan.inputs.empty() ? 0 : std::ranges::min(plan.inputs);
  for (size_t index = 0; index < plan.values.size(); ++index) {
    Value& value = plan.values[index];
    if (value.is_planned() || !has_elements(value)) continue;
    const void* bytes = value.bytes ? value.bytes->data() : nullptr;
    Sharers& sharers =
        by_source.try_emplace({bytes, value.external ? value.name : ""}, Sharers{index})
            .first->second;
    const Value& first = plan.values[sharers.first];
    const bool fits = first.layout.dtype == value.layout.dtype &&
                      first.layout.byte_size() == value.layout.byte_size();
    if (sharers.count == 1 && fits && (value.external || index > first_input)) {
      value.address = first.address;
    } else {
      ++sharers.count;
    }
  }
}

std::vector<size_t> add_weights(const Plan& plan, std::span<const std::string> trained,
                                Builder& builder) {
  std::map<Address, std::string_view> trained_names;
  for (size_t i = 0; i < trained.size(); ++i) {
    const Value& value = plan.values[plan.outputs[plan.outputs.size() - trained.size() + i]];
    expect_valid(trained_names.emplace(value.address, trained[i]).second, "the parameter '",
                 trained[i], "' lies where another does");
  }
  const std::set<Address> state = find_state(plan, builder.container.arguments);
  const std::set<Address> statistics = find_statistics(plan);

  std::vector<size_t> indices;
  std::set<Address> taken;
  for (size_t index = 0; index < plan.values.size(); ++index) {
    const Value& value = plan.values[index];
    if (!value.is_tensor()) continue;
    const bool is_empty = value.layout.byte_size() == 0;
    const bool is_weight =
        value.is_planned() || is_empty ? state.contains(value.address) : has_elements(value);
    if (!is_weight || !taken.insert(value.address).second) continue;

    WeightSource source{.layout = value.layout, .name = value.name, .bytes = value.bytes};
    if (value.external) {
      source.external_key = value.name;
    } else if (is_empty) {
      source.bytes.emplace();
    }
    if (const auto name = trained_names.find(value.address); name != trained_names.end()) {
      source.role = Role::parameter;
      source.name = name->second;
      source.requires_grad = true;
    } else {
      source.role = role_of(value, statistics.contains(value.address), !trained.empty());
      source.requires_grad =
          source.role == Role::parameter && value.requires_grad && trained.empty();
    }
    builder.add_weight(source);
    if (!source.bytes && !value.external) guess_value(builder.method.weights.back());
    indices.push_back(index);
  }
  return indices;
}

}  // namespace penlight::formats::pte
