#include "formats/pt2/graph_reader.h"

#include <cmath>
#include <utility>

#include "formats/pt2/gradient_stops.h"
#include "formats/pt2/metadata.h"

namespace penlight::formats::pt2 {
namespace {

/// The kind of the items in a list of this kind; empty if it is no list.
std::string_view item_kind(std::string_view kind) {
  if (kind == "as_nested_tensors") return "as_tensors";
  if (kind == "as_int_lists") return "as_ints";
  if (kind == "as_float_lists") return "as_floats";
  return kind.ends_with('s') ? kind.substr(0, kind.size() - 1) : "";
}

/// Whether values of this kind are unions again, of a name and a constant.
bool is_union(std::string_view kind) {
  return kind.starts_with("as_sym_") || kind == "as_optional_tensor";
}

/// JSON has no such numbers, so they are written as strings.
double read_real(const Json& value) {
  if (!value.is_string()) return value.real();
  if (value.string() == "Infinity") return INFINITY;
  if (value.string() == "-Infinity") return -INFINITY;
  expect_valid(value.string() == "NaN", "expected a number, but found '", value.string(), "'");
  return NAN;
}

std::optional<std::string_view> name_in(std::string_view kind, const Json& value) {
  if (kind == "as_tensor") return value["name"].string();
  if (kind == "as_name") return value.string();
  return is_union(kind) ? value_name(value) : std::nullopt;
}

/// "torch.ops.aten.add.Tensor" has an overload; "torch.ops.higher_order.cond" and Python's own
/// functions, such as "_operator.mul", have none.
void set_target(Call& call, std::string_view target) {
  constexpr std::string_view kOperators = "torch.ops.";
  if (target.starts_with(kOperators)) {
    target.remove_prefix(kOperators.size());
    if (const size_t dot = target.rfind('.'); dot != target.find('.')) {
      call.overload = target.substr(dot + 1);
      target = target.substr(0, dot);
    }
  }
  call.target = target;
}

}  // namespace

std::optional<std::string_view> value_name(const Json& argument) {
  return name_in(argument.choice().key(), argument.choice());
}

Variable GraphReader::define(const Json& argument) { return define_name(value_name(argument)); }

Variable GraphReader::define_name(std::optional<std::string_view> name) {
  const Variable variable = {body_.variable_count++};
  if (name) variables_[*name] = variable;
  return variable;
}

Variable GraphReader::variable(const Json& name) const {
  const auto found = variables_.find(name.string());
  expect_valid(found != variables_.end(), "the graph uses '", name.string(),
               "' before it is defined");
  return found->second;
}

void GraphReader::read_nodes(const Json& graph) {
  const std::span<const Json> nodes = graph["nodes"].items();
  calls_.spend(nodes.size());
  body_.calls.reserve(body_.calls.size() + nodes.size());
  for (const Json& node : nodes) {
    body_.calls.push_back(read_call(node));
    if (!lost_its_stop(node)) continue;
    calls_.spend(body_.calls.back().results.size());
    detach_last_results(body_);
  }
}

std::vector<std::string> GraphReader::types(const Json& graph) const {
  std::vector<std::string> types(body_.variable_count);
  for (const Json& tensor : graph["tensor_values"].items()) {
    const auto found = variables_.find(tensor.key());
    if (found == variables_.end()) continue;
    std::string& type = types[found->second.index] = text(tensor["dtype"].integer());
    for (const Json& size : tensor["sizes"].items()) type += text(" ", size_source(size));
  }
  return types;
}

Call GraphReader::read_call(const Json& node) {
  Call call = {.place = read_place(node), .module = std::string(read_module(node))};
  set_target(call, node["target"].string());
  try {
    for (const Json& input : node["inputs"].items()) {
      const std::string_view name = call.overload.empty() ? "" : input["name"].string();
      call.arguments.push_back({std::string(name), read_argument(input["arg"])});
    }
  } catch (const Failure& failure) {
    throw failure.within(text(call.target, call.place.empty() ? "" : " at ", call.place));
  }
  const auto add_result = [&](std::optional<std::string_view> name) {
    call.results.push_back(name ? std::optional(define_name(name)) : std::nullopt);
  };
  for (const Json& output : node["outputs"].items()) {
    const std::string_view kind = item_kind(output.choice().key());
    if (kind.empty()) {
      add_result(value_name(output));
    } else {
      for (const Json& item : output.choice().items()) add_result(name_in(kind, item));
    }
  }
  while (!call.results.empty() && !call.results.back()) call.results.pop_back();
  return call;
}

Argument GraphReader::read_argument(const Json& argument) {
  return read_value(argument.choice().key(), argument.choice());
}

Argument GraphReader::read_value(std::string_view kind, const Json& value) {
  if (const std::string_view items = item_kind(kind); !items.empty()) {
    Argument::List list;
    for (const Json& item : value.items()) list.push_back(read_value(items, item));
    return {std::move(list)};
  }
  if (is_union(kind)) return read_argument(value);
  if (kind == "as_tensor") return {variable(value["name"])};
  if (kind == "as_name") return {variable(value)};
  if (kind == "as_int") return {value.integer()};
  if (kind == "as_float") return {read_real(value)};
  if (kind == "as_bool") return {value.boolean()};
  if (kind == "as_string" || kind == "as_operator") return {std::string(value.string())};
  if (kind == "as_complex")
    return {ComplexNumber{read_real(value["real"]), read_real(value["imag"])}};
  if (kind == "as_scalar_type" && is_complex(value)) return {ComplexType{read_dtype(value)}};
  if (kind == "as_scalar_type") return {read_dtype(value)};
  if (kind == "as_graph") return read_region(value["graph"]);
  require(
      kind == "as_none" || kind == "as_device" || kind == "as_layout" || kind == "as_memory_format",
      ErrorCode::unsupported, "an argument of kind '", kind, "' is not supported");
  return {};
}

Argument GraphReader::read_region(const Json& graph) {
  require(depth_ < kMaxNesting, ErrorCode::unsupported, "graphs are nested past the limit of ",
          kMaxNesting);
  auto body = std::make_shared<Body>();
  GraphReader reader(*body, calls_, depth_ + 1);
  for (const Json& input : graph["inputs"].items()) body->inputs.push_back(reader.define(input));
  reader.read_nodes(graph);
  for (const Json& output : graph["outputs"].items()) {
    body->outputs.push_back(reader.read_argument(output));
  }
  return {std::shared_ptr<const Body>(std::move(body))};
}

}  // namespace penlight::formats::pt2
