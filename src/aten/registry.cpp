#include "aten/registry.h"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "aten/complex/tables.h"
#include "aten/matrices/matrices.h"
#include "aten/nn/tables.h"
#include "aten/selection.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace {

using Index = std::unordered_map<std::string_view, const Operator*>;

void add_names(Index& index, const Operator& row) {
  std::string_view names = row.schema;
  names = names.substr(0, names.find('('));
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find('|'));
    const bool is_new = index.emplace(name, &row).second;
    require(is_new, ErrorCode::internal, "the operator ", name, " has two rows");
    names.remove_prefix(std::min(name.size() + 1, names.size()));
  }
}

Index make_index() {
  std::vector<Table> tables = neural_tables();
  for (const Table table : tensor_tables()) tables.push_back(table);
  tables.insert(tables.end(),
                {matrices::elimination_operators(), matrices::cholesky_operators(),
                 matrices::householder_operators(), matrices::singular_value_operators()});
  if constexpr (kHasComplex) {
    tables.insert(tables.end(),
                  {complex_operators(), transform_operators(), spectrogram_operators()});
  }
  Index index;
  for (const Table table : tables) {
    for (const Operator& row : table) {
      if (row.schema != nullptr) add_names(index, row);
    }
  }
  return index;
}

const Operator* find_row(std::string_view name, std::string_view overload) {
  // Never destroyed: another thread may still be tracing while the process exits.
  static const Index& index = *new Index(make_index());
  auto found = index.find(text(name, ".", overload));
  if (found == index.end()) found = index.find(name);
  return found == index.end() ? nullptr : found->second;
}

/// As schemas write it: "aten.add" is "add", and "math.ceil" is "math::ceil".
std::string schema_name(std::string_view target) {
  const size_t dot = target.find('.');
  if (dot == std::string_view::npos) return {};
  const std::string_view name = target.substr(dot + 1);
  return target.starts_with("aten.") ? text(name) : text(target.substr(0, dot), "::", name);
}

/// "add_" gives "add" and "__iand__" gives "__and__"; a name that is not in-place gives nothing.
std::string functional_name(std::string_view name) {
  if (name.ends_with("__")) return name.starts_with("__i") ? text("__", name.substr(3)) : "";
  return name.ends_with('_') ? text(name.substr(0, name.size() - 1)) : "";
}

}  // namespace

std::optional<Definition> find_definition(std::string_view target, std::string_view overload) {
  const std::string name = schema_name(target);
  const bool has_in_place_forms = target.starts_with("aten.") || target.starts_with("complex.");
  const std::string functional = has_in_place_forms ? functional_name(name) : "";
  const Operator* row = find_row(name, overload);
  if (row == nullptr && !functional.empty()) row = find_row(functional, overload);
  if (row != nullptr) {
    // An in-place view, such as "squeeze_", writes no element: later calls use its result.
    const bool writes = !functional.empty() && row->aliasing == Aliasing::none;
    return Definition{row->schema, row->function, row->aliasing, writes};
  }
  if (constexpr std::string_view kCopy = "_copy"; name.ends_with(kCopy)) {
    row = find_row(name.substr(0, name.size() - kCopy.size()), overload);
    if (row != nullptr && row->aliasing != Aliasing::none) {
      return Definition{row->schema, row->function, row->aliasing, false, true};
    }
  }
  return std::nullopt;
}

const Parameter* result_parameter(const Definition& definition,
                                  const std::vector<Parameter>& parameters) {
  if (parameters.empty()) return nullptr;
  if (parameters.back().name == kOut) return &parameters.back();
  return definition.in_place ? parameters.data() : nullptr;
}

}  // namespace penlight::aten
