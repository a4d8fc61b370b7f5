#include "formats/pytree.h"

#include "formats/untrusted.h"

namespace penlight::formats {
namespace {

constexpr size_t kLongestName = 1024;

std::vector<std::string> strings(const Json& list) {
  std::vector<std::string> result;
  for (const Json& item : list.items()) {
    result.emplace_back(item.is_string() ? item.string() : "");
  }
  return result;
}

/// The names of a container's children, as far as it has any.
std::vector<std::string> child_keys(const Json& node, const Json* tuple_fields) {
  const Json* context = node.find("context");
  if (context == nullptr) return {};
  if (context->is_list()) {
    const Json* keys = context->find("dict_context");  // a defaultdict
    return keys != nullptr ? strings(*keys) : std::vector<std::string>();
  }
  if (!context->is_string()) return {};
  if (context->string().starts_with('[')) {
    // A dict has a list of keys; a dataclass has one of its fields, then one of those that are
    // None.
    const JsonDocument document(context->string());
    const std::span<const Json> items = document.root().items();
    return strings(!items.empty() && items[0].is_list() ? items[0] : document.root());
  }
  const Json* fields = tuple_fields != nullptr ? tuple_fields->find(context->string()) : nullptr;
  return fields != nullptr ? strings((*fields)["field_names"]) : std::vector<std::string>();
}

/// Appends the path of each leaf, or nothing for one whose path has only positions.
void add_leaves(const Json& node, const std::string& path, bool named, const Json* tuple_fields,
                std::vector<std::string>& leaves) {
  if (node.find("type") == nullptr) {
    leaves.push_back(named && path.size() <= kLongestName ? path : "");
    return;
  }
  const std::vector<std::string> keys = child_keys(node, tuple_fields);
  const std::span<const Json> children = node["children_spec"].items();
  const std::string prefix = path.empty() ? "" : path.substr(0, kLongestName) + ".";
  for (size_t i = 0; i < children.size(); ++i) {
    const bool has_key = i < keys.size() && !keys[i].empty();
    add_leaves(children[i], prefix + (has_key ? keys[i] : text(i)), named || has_key, tuple_fields,
               leaves);
  }
}

/// A tree follows its version number.
const Json& top_node(const JsonDocument& document) {
  const std::span<const Json> items = document.root().items();
  expect_valid(items.size() == 2, "the structure of the inputs or outputs is damaged");
  return items[1];
}

/// Names that do not match the values, one for one, are of no use.
std::vector<std::string> fitted(std::vector<std::string> names, size_t count) {
  return names.size() == count ? std::move(names) : std::vector<std::string>(count);
}

/// Appends the keyword of an argument that is one leaf, or nothing for each leaf of a container.
void add_argument(const Json& node, std::string_view keyword, std::vector<std::string>& names) {
  std::vector<std::string> leaves;
  add_leaves(node, "", false, nullptr, leaves);
  names.insert(names.end(), leaves.size(), std::string(node.find("type") ? "" : keyword));
}

}  // namespace

std::vector<std::string> input_names(std::string_view tree, size_t count,
                                     std::span<const Json> parameters) {
  if (tree.empty()) return fitted({}, count);
  const JsonDocument document(tree);
  std::vector<std::string> names;
  // A tuple of the positional arguments, then a dict of the others.
  for (const Json& group : top_node(document)["children_spec"].items()) {
    const std::vector<std::string> keys = child_keys(group, nullptr);
    const std::span<const Json> arguments = group["children_spec"].items();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const std::string_view parameter = i < parameters.size() ? parameters[i].string() : "";
      add_argument(arguments[i], i < keys.size() ? keys[i] : parameter, names);
    }
  }
  return fitted(std::move(names), count);
}

std::vector<std::string> output_names(std::string_view tree, size_t count,
                                      const Json* tuple_fields) {
  if (tree.empty()) return fitted({}, count);
  const JsonDocument document(tree);
  std::vector<std::string> names;
  add_leaves(top_node(document), "", false, tuple_fields, names);
  return fitted(std::move(names), count);
}

std::string name_or_position(const std::string& name, const char* kind, size_t position) {
  return name.empty() ? text(kind, ".", position) : name;
}

}  // namespace penlight::formats
