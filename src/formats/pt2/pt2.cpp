#include "formats/pt2/pt2.h"

#include "formats/pt2/conditions.h"
#include "formats/pt2/gradient_stops.h"
#include "formats/pt2/graph_reader.h"
#include "formats/pt2/metadata.h"
#include "formats/pt2/weight_reader.h"
#include "formats/pytree.h"

namespace penlight::formats {
namespace pt2 {
namespace {

constexpr std::string_view kMarker = "archive_format";
/// Minor versions only add to the schema.
constexpr int64_t kSchemaVersion = 8;

/// Reads the signature, which says what each input and output of the graph is to the user.
class MethodReader {
 public:
  MethodReader(Archive& archive, std::string_view model, const Json& program, Method& method)
      : archive_(archive),
        program_(program),
        method_(method),
        module_(program["graph_module"]),
        graph_(module_["graph"]),
        tensors_(graph_["tensor_values"].index()),
        ranges_(program["range_constraints"].index()),
        graph_reader_(method.body, archive.calls),
        weights_(archive, model, method.weights) {}

  void read() {
    read_inputs(module_["signature"]["input_specs"].items());
    name_batch_axis();
    read_conditions(program_, sources_, method_, archive_.calls);
    weights_.add_rest();
    graph_reader_.read_nodes(graph_);
    read_outputs(module_["signature"]["output_specs"].items());
    method_.training_obstacle =
        find_training_obstacle(method_, graph_, [&] { return graph_reader_.types(graph_); });
    for (const Json& entry : module_["module_call_graph"].items()) {
      method_.modules.emplace_back(entry["fqn"].string());
    }
  }

 private:
  static bool is_user_input(const Json& spec) {
    return spec.key() == "user_input" || spec.key() == "constant_input";
  }
  static bool is_user_output(const Json& spec) {
    return spec.key() == "user_output" || spec.key() == "loss_output";
  }

  static size_t count(std::span<const Json> specs, bool (*matches)(const Json&)) {
    size_t total = 0;
    for (const Json& spec : specs) total += matches(spec.choice()) ? 1 : 0;
    return total;
  }

  /// A member of the root module's Python signature, if the file has it.
  const Json* call_signature(std::string_view key) const {
    const std::span<const Json> modules = module_["module_call_graph"].items();
    const Json* signature = modules.empty() ? nullptr : modules[0].find("signature");
    return signature != nullptr ? signature->find(key) : nullptr;
  }

  std::string_view tree(std::string_view key) const {
    return call_signature(key) != nullptr ? call_signature(key)->string() : "";
  }

  const Json* tuple_fields() const { return module_.find("treespec_namedtuple_fields"); }

  void read_inputs(std::span<const Json> specs) {
    const std::span<const Json> inputs = graph_["inputs"].items();
    expect_valid(inputs.size() == specs.size(), "the graph has ", inputs.size(),
                 " inputs, but its signature has ", specs.size());
    const Json* listed = call_signature("forward_arg_names");
    const std::span<const Json> parameters = listed ? listed->items() : std::span<const Json>();
    const size_t user_count = count(specs, is_user_input);
    const std::vector<std::string> names = input_names(tree("in_spec"), user_count, parameters);
    const std::vector<std::string> paths =
        input_paths(tree("in_spec"), user_count, parameters, tuple_fields());
    size_t position = 0;
    for (size_t i = 0; i < specs.size(); ++i) {
      const Json& spec = specs[i].choice();
      if (is_user_input(spec)) {
        read_user_input(inputs[i], names[position], {position, paths[position]});
        ++position;
      } else {
        const Variable variable = graph_reader_.define(inputs[i]);
        read_weight(spec).variables.push_back(variable);
      }
    }
  }

  /// The file calls sizes "s31" and the like, whatever the user named them.
  void name_batch_axis() {
    if (method_.inputs.empty() || method_.inputs[0].dimensions.empty()) return;
    const std::string batch = method_.inputs[0].dimensions[0].symbol;
    if (batch.empty() || batch.find_first_of("* ") != std::string::npos) return;
    for (Input& input : method_.inputs) {
      for (Dimension& dimension : input.dimensions) {
        // Also in a size such as "2*s31 + 1".
        const size_t at = (dimension.symbol + " ").find(batch + " ");
        if (at != std::string::npos) dimension.symbol.replace(at, batch.size(), "batch");
      }
    }
  }

  void read_user_input(const Json& argument, const std::string& name, InputSource source) {
    // Export bakes a number, a string or None into the graph, and no call reads that input.
    const std::optional<std::string_view> value = value_name(argument);
    if (!value) return;
    Input input = {.name = name.empty() ? std::string(*value) : name, .dtype = DType::int64};
    if (argument.choice().key() == "as_sym_float") input.dtype = DType::float64;
    if (argument.choice().key() == "as_sym_bool") input.dtype = DType::boolean;
    if (argument.choice().key() == "as_tensor") source.sizes = read_type(*value, input);
    if (argument.choice().key() == "as_sym_int")
      source.sizes = {&graph_["sym_int_values"][*value], 1};
    sources_.push_back(std::move(source));
    method_.inputs.push_back(std::move(input));
    method_.body.inputs.push_back(graph_reader_.define(argument));
  }

  /// Returns the sizes, as the file has them.
  std::span<const Json> read_type(std::string_view value, Input& input) const try {
    const auto meta = tensors_.find(value);
    expect_valid(meta != tensors_.end(), "it has no type");
    input.dtype = read_dtype((*meta->second)["dtype"]);
    Shape example;
    for (const Json& size : (*meta->second)["sizes"].items()) {
      example.push_back(input.dimensions.emplace_back(read_dimension(size, ranges_)).size);
    }
    input.is_complex = is_complex((*meta->second)["dtype"]);
    if (input.is_complex) input.dimensions.push_back({.size = 2});
    element_count(example);
    return (*meta->second)["sizes"].items();
  } catch (const Failure& failure) {
    throw failure.within(text("input '", input.name, "'"));
  }

  Weight& read_weight(const Json& spec) {
    using Role = Weight::Role;
    if (spec.key() == "parameter") {
      return weights_.add(spec["parameter_name"].string(), Role::parameter);
    }
    if (spec.key() == "buffer") {
      return weights_.add(spec["buffer_name"].string(),
                          spec["persistent"].boolean() ? Role::buffer : Role::constant);
    }
    require(spec.key() == "tensor_constant", ErrorCode::unsupported, "the graph takes a ",
            spec.key(), "; custom objects and operators with side effects are not supported");
    return weights_.add(spec["tensor_constant_name"].string(), Role::constant);
  }

  void read_outputs(std::span<const Json> specs) {
    const std::span<const Json> outputs = graph_["outputs"].items();
    expect_valid(outputs.size() == specs.size(), "the graph has ", outputs.size(),
                 " outputs, but its signature has ", specs.size());
    const std::vector<std::string> names =
        output_names(tree("out_spec"), count(specs, is_user_output), tuple_fields());
    auto name = names.begin();
    for (size_t i = 0; i < specs.size(); ++i) {
      const Json& spec = specs[i].choice();
      const Argument output = graph_reader_.read_argument(outputs[i]);
      if (is_user_output(spec)) {
        add_user_output(output, *name++);
      } else if (const auto* variable = std::get_if<Variable>(&output.value)) {
        add_weight_output(spec, *variable);
      }
    }
  }

  void add_user_output(const Argument& output, const std::string& name) {
    const bool has_no_elements = std::holds_alternative<std::monostate>(output.value) ||
                                 std::holds_alternative<std::string>(output.value);
    if (has_no_elements) return;
    method_.output_names.push_back(name_or_position(name, "output", method_.body.outputs.size()));
    method_.body.outputs.push_back(output);
  }

  /// Inputs are never written to, so their mutations are left out.
  void add_weight_output(const Json& spec, Variable value) {
    if (spec.key() == "buffer_mutation") {
      weights_.named(spec["buffer_name"].string()).update = value;
    } else if (spec.key() == "parameter_mutation") {
      weights_.named(spec["parameter_name"].string()).update = value;
    } else if (spec.key() == "gradient_to_parameter") {
      weights_.named(spec["parameter_name"].string()).gradient = value;
      method_.joint = true;
    }
  }

  Archive& archive_;
  const Json& program_;
  Method& method_;
  const Json& module_;
  const Json& graph_;
  Json::Index tensors_;
  Json::Index ranges_;
  GraphReader graph_reader_;
  WeightReader weights_;
  std::vector<InputSource> sources_;
};

Method read_method(Archive& archive, std::string_view model) {
  const Buffer source = archive.zip.read(text(archive.root, "models/", model, ".json"));
  const JsonDocument document(characters(source));
  source.release_pages();
  const int64_t version = document.root()["schema_version"]["major"].integer();
  require(version == kSchemaVersion, ErrorCode::unsupported, "the graph has schema version ",
          version, ", and this release reads version ", kSchemaVersion,
          version > kSchemaVersion ? "; update Penlight" : "; export with PyTorch 2.9 or later");

  constexpr std::string_view kMain = "model";
  const bool is_main = model.substr(0, model.find('.')) == kMain;
  Method method = {.name = is_main ? text("forward", model.substr(kMain.size())) : text(model)};
  method.from_penlight = document.root().find("penlight_export") != nullptr;
  MethodReader(archive, model, document.root(), method).read();
  return method;
}

}  // namespace
}  // namespace pt2

bool is_pt2(const Buffer& bytes) { return is_zip(bytes) && Zip(bytes).folder_of(pt2::kMarker); }

Program read_pt2(const Buffer& bytes) {
  Zip zip(bytes);
  pt2::Archive archive = {zip, zip.folder_of(pt2::kMarker).value_or(""),
                          Allowance(kMaxCalls, "calls"), tensor_allowance(bytes.size())};
  const std::string byte_order = archive.root + "byteorder";
  require(!zip.contains(byte_order) || characters(zip.read(byte_order)) != "big",
          ErrorCode::unsupported, "the file was saved on a big-endian machine");
  const std::string version = archive.root + "archive_version";
  require(!zip.contains(version) || characters(zip.read(version)) == "0", ErrorCode::unsupported,
          "the archive has a version that this release does not read; update Penlight");

  constexpr std::string_view kSuffix = ".json";
  const std::string folder = archive.root + "models/";
  Program program = {.format = "pt2"};
  std::vector<Method>& methods = program.methods;
  for (std::string_view name : zip.names()) {
    if (!name.starts_with(folder) || !name.ends_with(kSuffix)) continue;
    name = name.substr(folder.size(), name.size() - folder.size() - kSuffix.size());
    if (name.starts_with('.')) continue;  // a file manager's notes
    Method method = pt2::read_method(archive, name);
    methods.insert(method.name == "forward" ? methods.begin() : methods.end(), std::move(method));
  }
  require(!methods.empty(), ErrorCode::unsupported,
          "the archive holds no exported program, as with one that AOTInductor compiled; save the "
          "program itself with torch.export.save");

  const std::string extra = archive.root + "extra/";
  for (const std::string_view name : zip.names()) {
    if (!methods[0].from_penlight || !name.starts_with(extra)) continue;
    program.extra_files.emplace(name.substr(extra.size()), zip.read(std::string(name)));
  }
  return program;
}

}  // namespace penlight::formats
