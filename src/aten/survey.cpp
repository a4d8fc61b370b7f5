#include "aten/survey.h"

#include <algorithm>
#include <map>

#include "aten/nn/tables.h"
#include "aten/region.h"
#include "aten/registry.h"
#include "aten/schema.h"

namespace penlight::aten {
namespace {

using formats::Argument;
using formats::Body;
using formats::Call;

bool has_unbounded_shape(const Call& call) { return call.target == "aten.bincount"; }

/// Whether PyTorch can write the operator with others that we have.
bool has_formula(const Call& call) {
  constexpr std::string_view kTargets =
      "aten.chain_matmul aten.flatten_dense_tensors "
      "aten.frobenius_norm aten.gradient aten.norm_except_dim aten.pad_sequence "
      "aten.to_dense aten.vander ";
  return kTargets.find(call.target + " ") != std::string_view::npos;
}

/// Why the call cannot run, to follow its name; nothing if it can.
std::optional<std::string> objection(const Call& call) {
  const std::optional<Definition> definition = find_definition(call.target, call.overload);
  if (!definition) {
    if (call.target == "aten._has_compatible_shallow_copy_type") {
      return ": the model assigns to .data, which export loses; use copy_ under no_grad, or detach";
    }
    return has_unbounded_shape(call) ? ", whose result's shape depends on data and has no bound"
                                     : "";
  }
  try {
    bind(definition->schema, call);
    return std::nullopt;
  } catch (const Failure& failure) {
    return text(": ", failure.what());
  }
}

struct Lack {
  std::string first;
  int64_t count = 0;
  bool may_decompose = false;
};

void find_lacks(const Body& body, std::map<std::string, Lack>& lacks) {
  for (const Call& call : body.calls) {
    if (is_region(call.target)) {
      for (const Body* inner : region_of(call).bodies) find_lacks(*inner, lacks);
    } else if (const std::optional<std::string> reason = objection(call)) {
      Lack& lack = lacks[text(call.target, ".", call.overload)];
      if (lack.count++ == 0) lack.first = describe(call) + *reason;
      lack.may_decompose = has_formula(call);
    }
  }
}

struct Reads {
  int64_t all = 0;
  int64_t lookups = 0;
  int64_t sparse_lookups = 0;
};

void count_reads(const Argument& argument, std::vector<Reads>& reads) {
  if (const auto* variable = std::get_if<formats::Variable>(&argument.value)) {
    ++reads[variable->index].all;
  } else if (const auto* list = std::get_if<Argument::List>(&argument.value)) {
    for (const Argument& item : *list) count_reads(item, reads);
  }
}

/// The weight whose elements a variable may share.
using Owner = std::optional<size_t>;
using Owners = std::vector<Owner>;

Owner owner_of(const Argument& argument, const Owners& owners) {
  const auto* variable = std::get_if<formats::Variable>(&argument.value);
  return variable != nullptr ? owners[variable->index] : std::nullopt;
}

bool keeps_statistics(const std::vector<Parameter>& parameters) {
  const bool* flag = find_literal<bool>(parameters, "training");
  if (flag == nullptr) flag = find_literal<bool>(parameters, "use_input_stats");
  return flag != nullptr && !*flag;
}

/// False for most calls, which spares binding their arguments.
bool may_write_or_share(const Definition& definition, const Call& call, const Owners& owners) {
  const bool has_effect = definition.in_place || call.target == "aten.imag" ||
                          definition.aliasing != Aliasing::none ||
                          std::string_view(definition.schema).find('!') != std::string_view::npos;
  return std::ranges::any_of(call.arguments, [&](const formats::NamedArgument& given) {
    return (has_effect || given.name == kOut) && owner_of(given.argument, owners);
  });
}

/// Marks the weights that the call writes to, and returns the owner of its results.
Owner follow_operator(const Call& call, const Owners& owners, std::vector<bool>& written) {
  const std::optional<Definition> definition = find_definition(call.target, call.overload);
  if (!definition || !may_write_or_share(*definition, call, owners) || objection(call)) {
    return std::nullopt;
  }
  const std::vector<Parameter> parameters = bind(definition->schema, call);
  for (const Parameter& parameter : parameters) {
    const Owner owner = owner_of(parameter.argument, owners);
    if (owner && parameter.written && !keeps_statistics(parameters)) written[*owner] = true;
  }
  if (const Parameter* target = result_parameter(*definition, parameters)) {
    const Owner owner = owner_of(target->argument, owners);
    if (owner) written[*owner] = true;
    return owner;
  }
  const bool shares = (definition->aliasing != Aliasing::none && !definition->copying) ||
                      call.target == "aten.imag";
  return shares ? owner_of(parameters.at(0).argument, owners) : std::nullopt;
}

void follow_body(const Body& body, Owners& owners, std::vector<bool>& written);

/// The same for a region, with one owner for each result.
Owners follow_region(const Call& call, const Owners& owners, std::vector<bool>& written) {
  const Region region = region_of(call);
  Owners results(call.results.size());
  for (const Body* body : region.bodies) {
    Owners inner(body->variable_count);
    for (size_t i = 0; i < body->inputs.size(); ++i) {
      inner[body->inputs[i].index] = owner_of(*region.operands[i], owners);
    }
    follow_body(*body, inner, written);
    for (size_t i = 0; i < std::min(results.size(), body->outputs.size()); ++i) {
      if (const Owner owner = owner_of(body->outputs[i], inner)) results[i] = owner;
    }
  }
  return results;
}

void follow_body(const Body& body, Owners& owners, std::vector<bool>& written) {
  for (const Call& call : body.calls) {
    const Owners results = is_region(call.target) ? follow_region(call, owners, written)
                                                  : Owners(call.results.size(),
                                                           follow_operator(call, owners, written));
    for (size_t i = 0; i < results.size(); ++i) {
      if (const auto& variable = call.results[i]) owners[variable->index] = results[i];
    }
  }
}

}  // namespace

bool supports_operator(std::string_view target, std::string_view overload) {
  return is_region(target) || find_definition(target, overload).has_value();
}

void require_supported(const formats::Method& method) {
  std::map<std::string, Lack> lacks;
  find_lacks(method.body, lacks);
  std::string list;
  const char* remedy = "penlight.export replaces such operators with their formulas";
  for (const auto& [name, lack] : lacks) {
    list += text(list.empty() ? "" : "; ", lack.first);
    if (lack.count > 1) list += text(" (and ", lack.count - 1, " more)");
    if (!lack.may_decompose) remedy = "Write that part of the model with other operators";
  }
  require(lacks.empty(), ErrorCode::unsupported,
          lacks.size() == 1 ? "unsupported operator: " : "unsupported operators: ", list, ". ",
          kSelectiveBuild ? kSelectionRemedy : remedy);
}

std::vector<bool> written_weights(const formats::Method& method) {
  std::vector<bool> written(method.weights.size());
  Owners owners(method.body.variable_count);
  for (size_t i = 0; i < method.weights.size(); ++i) {
    written[i] = method.weights[i].update.has_value();
    for (const formats::Variable variable : method.weights[i].variables) owners[variable.index] = i;
  }
  follow_body(method.body, owners, written);
  return written;
}

std::vector<bool> convolution_filters(const Body& body) {
  std::vector<bool> filters(body.variable_count);
  const Table convolutions = nn::convolution_operators();
  for (const Call& call : body.calls) {
    const std::optional<Definition> definition = find_definition(call.target, call.overload);
    if (!definition || std::ranges::count(convolutions, definition->schema, &Operator::schema) == 0)
      continue;
    const std::vector<Parameter> parameters = bind(definition->schema, call);
    if (const auto* filter = find_literal<formats::Variable>(parameters, "weight"))
      filters[filter->index] = true;
  }
  return filters;
}

std::vector<TableKind> table_kinds(const formats::Method& method) {
  std::vector<Reads> reads(method.body.variable_count);
  for (const Argument& output : method.body.outputs) count_reads(output, reads);
  for (const Call& call : method.body.calls) {
    for (const auto& [name, argument] : call.arguments) count_reads(argument, reads);
    if (call.target.find("embedding") == std::string::npos) continue;
    const std::optional<Definition> definition = find_definition(call.target, call.overload);
    if (!definition) continue;
    const std::vector<Parameter> parameters = bind(definition->schema, call);
    const auto* table = find_literal<formats::Variable>(parameters, "weight");
    const bool* is_sparse = find_literal<bool>(parameters, "sparse");
    if (table == nullptr || is_sparse == nullptr) continue;
    ++reads[table->index].lookups;
    reads[table->index].sparse_lookups += *is_sparse ? 1 : 0;
  }
  std::vector<TableKind> kinds;
  for (const formats::Weight& weight : method.weights) {
    Reads sum;
    for (const formats::Variable variable : weight.variables) {
      sum.all += reads[variable.index].all;
      sum.lookups += reads[variable.index].lookups;
      sum.sparse_lookups += reads[variable.index].sparse_lookups;
    }
    const bool is_table = sum.all > 0 && sum.lookups == sum.all && !method.joint;
    kinds.push_back(!is_table                       ? TableKind::none
                    : sum.sparse_lookups == sum.all ? TableKind::sparse
                                                    : TableKind::dense);
  }
  return kinds;
}

}  // namespace penlight::aten
