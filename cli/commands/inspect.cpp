// penlight inspect

#include <algorithm>
#include <set>

#include "commands/setup.h"
#include "commands/terminal.h"
#include "data/matching.h"
#include "penlight/internal/tooling.hpp"

namespace penlight::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

struct Inspection {
  std::vector<std::string> methods;
  MethodInfo method;
  std::map<std::string, int64_t> operators;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<TensorInfo> parameters;
  std::vector<TensorInfo> buffers;
  std::string training_work;
  /// Of a training step; or else why there can be none.
  std::optional<Memory> memory;
  std::string obstacle;
};

Inspection examine(const Options& options) {
  const Model model = load_model(options);
  const Module module = make_module(model, options);
  Inspection found{.operators = tooling::count_operators(model.c_model(), options.method),
                   .inputs = module.inputs(),
                   .outputs = module.outputs(),
                   .training_work = tooling::training_work(module.c_module())};
  for (const MethodInfo& method : model.methods()) {
    found.methods.push_back(method.name);
    if (method.name == options.method) found.method = method;
  }
  std::vector<TensorInfo> weights = module.weights();
  try {
    TrainingModule training = make_training_module(model, options, choose_loss(model, options));
    weights = training.weights();
    Optimizer optimizer = make_optimizer(training, options);
    const int64_t batch_size = choose_batch_size(training, options).size;
    apply_privacy(optimizer, options, batch_size, batch_size);
    found.memory = training.prepare_step(optimizer, ExampleInputs(training, options).tensors());
  } catch (const std::runtime_error& error) {
    // Whoever asks about a particular step gets a status to test.
    if (!options.loss.empty() || !options.trainable.empty() || options.memory_budget > 0) throw;
    found.obstacle = error.what();
  }
  for (const TensorInfo& weight : weights) {
    (weight.parameter ? found.parameters : found.buffers).push_back(weight);
  }
  return found;
}

int64_t count_elements(const std::vector<TensorInfo>& tensors, bool trainable_only) {
  int64_t count = 0;
  for (const TensorInfo& tensor : tensors) {
    if (tensor.trainable || !trainable_only) count += element_count(tensor.shape);
  }
  return count;
}

std::vector<std::pair<const char*, uint64_t>> memory_parts(const Memory& memory) {
  return {{"weights", memory.weights},     {"gradients", memory.gradients},
          {"optimizer", memory.optimizer}, {"activations", memory.activations},
          {"total", memory.total},         {"mapped", memory.mapped}};
}

Json tensors_json(const std::vector<TensorInfo>& tensors, bool weights) {
  std::vector<Json> list;
  for (const TensorInfo& tensor : tensors) {
    Json& json = list.emplace_back();
    json.set("name", tensor.name).set("dtype", dtype_name(tensor.dtype)).set("shape", tensor.shape);
    if (weights) {
      json.set("trainable", tensor.trainable).set("stored", tensor.stored);
    } else {
      json.set("symbols", tensor.symbols);
    }
  }
  return list;
}

Json to_json(const Inspection& found) {
  Json operators;
  for (const auto& [name, calls] : found.operators) operators.set(name, calls);
  Json json;
  json.set("methods", found.methods)
      .set("joint", found.method.joint)
      .set("training_work", found.training_work)
      .set("inputs", tensors_json(found.inputs, false))
      .set("outputs", tensors_json(found.outputs, false))
      .set("parameters", tensors_json(found.parameters, true))
      .set("buffers", tensors_json(found.buffers, true))
      .set("parameter_count", count_elements(found.parameters, false))
      .set("trainable_count", count_elements(found.parameters, true))
      .set("operators", operators);
  if (!found.memory) return json.set("cannot_train", found.obstacle);
  Json memory;
  for (const auto& [name, bytes] : memory_parts(*found.memory)) memory.set(name, bytes);
  return json.set("step_bytes", memory);
}

void print_tensors(const std::string& title, const std::vector<TensorInfo>& tensors) {
  if (tensors.empty()) return;
  Rows rows;
  for (const TensorInfo& tensor : tensors) {
    rows.push_back({tensor.name, dtype_name(tensor.dtype), shape_text(tensor),
                    tensor.trainable ? "trainable" : "", tensor.stored ? "" : "no stored value"});
  }
  print("");
  print(title);
  print_table(rows, rows[0].size());
}

void print_inspection(const Inspection& found) {
  print(text("method '", found.method.name, "'",
             found.method.joint ? ", with its own backward pass" : "",
             found.methods.size() > 1 ? text(" (of ", found.methods, ")") : ""));
  print(found.training_work.empty() ? "mode: nothing is random or depends on the rest of the batch"
                                    : "mode: training, as in " + found.training_work);
  print_tensors("inputs", found.inputs);
  print_tensors("outputs", found.outputs);
  print_tensors(text("parameters: ", count_elements(found.parameters, false), ", of which ",
                     count_elements(found.parameters, true), " are trainable"),
                found.parameters);
  print_tensors("buffers", found.buffers);

  Rows rows;
  for (const auto& [name, calls] : found.operators) rows.push_back({name, text(calls)});
  print("");
  print("operators");
  print_table(rows, 1);

  print("");
  print(found.memory ? "memory of a training step" : "cannot train: " + found.obstacle);
  if (!found.memory) return;
  rows.clear();
  for (const auto& [name, bytes] : memory_parts(*found.memory))
    rows.push_back({name, size_text(bytes)});
  print_table(rows, 1);
}

bool is_uncompressed(const std::string& archive) {
  const Bytes bytes = map_file(archive);
  std::vector<tooling::ZipMember> members;
  return tooling::list_zip(bytes.view, &members) == PENLIGHT_OK &&
         std::ranges::all_of(members, &tooling::ZipMember::is_stored);
}

/// The file's format, the operators of all its methods, and the kernels that they may come to.
void print_selection(const Options& options) {
  const Model model = load_model(options);
  std::set<std::string> names = {"format." + tooling::file_format(model.c_model())};
  if (names.contains("format.pt2") && is_uncompressed(options.model))
    names.insert("format.pt2.stored");
  if (options.noise_multiplier) names.insert("kernel.privacy");
  for (const MethodInfo& method : model.methods()) {
    for (const auto& [name, calls] : tooling::count_operators(model.c_model(), method.name)) {
      names.insert(name);
      if (name.find("conv") != std::string::npos) names.insert("kernel.convolution");
      if (name.starts_with("penlight.dequantize")) names.insert("kernel.mixed_precision");
      for (const char* part :
           {"fft", "stft", "complex", "polar", "real", "imag", "conj", "angle"}) {
        if (name.find(part) != std::string::npos) names.insert("kernel.complex");
      }
      for (const char* part : {"linalg", "lu_", "cholesky", "qr", "inverse", "det.", "solve",
                               "matrix_", "nuclear", "polynomial"}) {
        if (name.find(part) != std::string::npos) names.insert("kernel.iteration");
      }
      if (name.find("pool") != std::string::npos) names.insert("kernel.pooling");
    }
  }
  // Attention that a model writes out is a softmax between products of batches.
  const auto uses = [&](std::initializer_list<const char*> starts) {
    return std::ranges::any_of(starts, [&](const char* start) {
      const auto next = names.lower_bound(start);
      return next != names.end() && next->starts_with(start);
    });
  };
  if (uses({"aten.softmax", "aten._softmax", "aten._safe_softmax"}) &&
      uses({"aten.matmul", "aten.bmm", "aten.baddbmm", "aten.einsum"})) {
    names.insert("kernel.attention");
  }
  for (const std::string& name : names) print(name);
}

}  // namespace

int inspect(const Options& options) {
  if (options.selection) {
    print_selection(options);
    return 0;
  }
  const Inspection found = examine(options);
  if (options.json) {
    print_json(to_json(found));
  } else {
    print_inspection(found);
  }
  return 0;
}

}  // namespace penlight::cli
