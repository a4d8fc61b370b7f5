#include "commands/setup.h"

#include <algorithm>

#include "commands/optimizers.h"
#include "commands/terminal.h"
#include "data/conversion.h"
#include "data/matching.h"

namespace penlight::cli {
namespace {

constexpr int64_t kDefaultBatchSize = 64;

/// Soft labels, such as one-hot rows, have the prediction's shape in place of the target's.
std::vector<TensorInfo> inputs_for(const Table& table, const Module& module, Loss loss) {
  std::vector<TensorInfo> inputs = module.inputs();
  if (loss != Loss::cross_entropy || table.positional) return inputs;
  const TensorInfo prediction = module.outputs().at(1);
  const Shape given = match_columns(table, inputs).back().shape;
  if (given.size() > 1 && given.size() == prediction.shape.size() && given[1] > 1 &&
      given[1] == prediction.shape[1]) {
    inputs.back().dtype = DType::float32;
    inputs.back().shape = prediction.shape;
    inputs.back().symbols = prediction.symbols;
  }
  return inputs;
}

/// How many classes the prediction scores; 0 if `loss` is not one for classes.
int64_t class_count(const Module& module, Loss loss) {
  if (loss != Loss::cross_entropy && loss != Loss::nll) return 0;
  const Shape scores = module.outputs().at(1).shape;
  return scores.size() > 1 ? scores[1] : 0;
}

bool is_loss(const TensorInfo& output, const std::vector<TensorInfo>& inputs) {
  const bool varies = !std::ranges::all_of(output.symbols, &std::string::empty);
  if (varies || element_count(output.shape) != 1) return false;
  // With a batch of 1 and no labels, [1, 1] is more likely one prediction.
  return output.shape.size() < 2 || inputs.size() != 1 || !is_batched(output, inputs[0]);
}

std::optional<Precision> chosen_precision(const Options& options) {
  if (options.precision.empty()) return std::nullopt;
  return precision_named(options.precision);
}

}  // namespace

Model load_model(const Options& options) {
  return Model::load(options.model, {options.weights.begin(), options.weights.end()});
}

Module make_module(const Model& model, const Options& options) {
  return Module(model, {.method = options.method,
                        .threads = options.threads,
                        .memory_budget = options.memory_budget,
                        .seed = options.seed,
                        .precision = chosen_precision(options)});
}

Module outline(const Model& model, const Options& options) {
  return Module(model, {.method = options.method, .threads = 1});
}

Loss choose_loss(const Model& model, const Options& options, const std::string& otherwise) {
  if (!options.loss.empty()) return loss_named(options.loss);
  for (const MethodInfo& method : model.methods()) {
    if (method.name == options.method && method.joint) return Loss::none;
  }
  const Module module = outline(model, options);
  const std::vector<TensorInfo> outputs = module.outputs();
  if (outputs.empty()) fail(options.model, ": the model has no outputs");
  const TensorInfo& first = outputs[0];
  if (is_loss(first, module.inputs())) return Loss::none;
  if (!otherwise.empty()) return loss_named(otherwise);
  if (first.shape.size() < 2 || first.shape[1] < 2) {
    throw UsageError(text("the model's output has shape ", shape_text(first),
                          ", so it is neither a loss nor scores of classes; give --loss"));
  }
  return Loss::cross_entropy;
}

TrainingModule make_training_module(const Model& model, const Options& options, Loss loss,
                                    bool trains) {
  const bool as_exported = trains && options.trainable.empty();
  return TrainingModule(
      model, {.method = options.method,
              .loss = loss,
              .trainable = as_exported ? Patterns() : Patterns(options.trainable),
              .threads = options.threads,
              .memory_budget = options.memory_budget,
              .seed = options.seed,
              .train = options.train_mode,
              .eval = options.eval_mode,
              .precision = chosen_precision(options),
              .loss_options = {options.class_weights, options.pos_weight, options.label_smoothing,
                               options.reading.ignore_index}});
}

bool can_train(const Module& module) {
  return std::ranges::any_of(module.weights(), [](const TensorInfo& weight) {
    return weight.parameter && encoding_of(weight.dtype).is_floating();
  });
}

Optimizer make_optimizer(const TrainingModule& module, const Options& options) {
  if (!can_train(module)) fail("the model has no floating-point parameters to train");
  const LiveTensors parameters = module.named_parameters();
  if (parameters.empty()) {
    throw UsageError("the model was exported with no trainable parameters; give --trainable '*'");
  }
  Optimizer optimizer = chosen_optimizer(parameters, options);
  if (!options.noise_multiplier) optimizer.set_max_grad_norm(options.max_grad_norm);
  return optimizer;
}

void apply_privacy(Optimizer& optimizer, const Options& options, int64_t batch_size,
                   int64_t samples) {
  if (!options.noise_multiplier) return;
  optimizer.make_private({*options.noise_multiplier, options.max_grad_norm,
                          static_cast<double>(std::min(batch_size, samples)), samples});
}

bool has_loss_options(const Options& options) {
  return !options.class_weights.empty() || !options.pos_weight.empty() ||
         options.label_smoothing != 0 || options.reading.ignore_index;
}

BatchSize choose_batch_size(const Module& module, const Options& options) {
  const std::vector<TensorInfo> inputs = module.inputs();
  if (inputs.empty() || inputs[0].shape.empty()) return {1, true};
  const TensorInfo& first = inputs[0];
  if (!first.symbols[0].empty()) {
    if (options.batch_size > 0) return {options.batch_size, false};
    return {std::clamp<int64_t>(first.maximum[0], 1, kDefaultBatchSize), false};
  }
  if (first.shape[0] < 1) fail(options.model, ": the model was exported with an empty batch");
  if (options.batch_size > 0 && options.batch_size != first.shape[0]) {
    warn(text("using batches of ", first.shape[0], ", not ", options.batch_size,
              ": the export takes no other size; export it with a dynamic batch size"));
  }
  return {first.shape[0], true};
}

DataOptions data_options(const Module& module, Loss loss, const Options& options,
                         DataRecord recorded, bool adds_classes) {
  const std::vector<TensorInfo> inputs = module.inputs();
  DataOptions reading = options.reading;
  reading.recorded = std::move(recorded);
  reading.needs_labels = inputs.size() > 1;
  reading.adds_classes = adds_classes;
  reading.class_count = class_count(module, loss);
  if (!inputs.empty()) reading.input_shape = inputs[0].shape;
  return reading;
}

void print_names(const DataRecord& record) {
  if (!record.features.empty()) print(text("features, in order: ", record.features));
  if (!record.classes.empty()) print(text("classes, from 0: ", record.classes));
}

Json with_names(Json json, const DataRecord& record) {
  if (!record.features.empty()) json.set("features", record.features);
  if (!record.classes.empty()) json.set("classes", record.classes);
  return json;
}

Batches make_batches(const std::string& path, const Table& table, const Module& module, Loss loss,
                     const DataOptions& options) {
  const int64_t classes = class_count(module, loss);
  if (classes > 0 && std::ssize(table.classes) > classes) {
    fail(path, ": there are ", table.classes.size(), " classes (", table.classes,
         "), but the model scores ", classes);
  }
  if (!table.classes.empty() && (loss == Loss::mse || loss == Loss::l1)) {
    fail(path, ": the labels are names (", table.classes, "), but this loss needs numbers");
  }
  const auto inputs = reading(path, [&] { return inputs_for(table, module, loss); });
  Batches batches(path, table, inputs, options);
  if (classes > 0) batches.check_labels(classes, options.ignored_label());
  for (const std::string& warning : table.warnings) warn(text(path, ": ", warning));
  const DataRecord& recorded = options.recorded;
  if (table.columns[0].pixels && !recorded.source.empty() && recorded.mean.empty() &&
      options.mean.empty() && options.deviation.empty()) {
    warn(text(recorded.source, " was trained on numbers as they were given, but pixels are scaled ",
              "to 0..1; --mean and --std can match the two"));
  }
  return batches;
}

ExampleInputs::ExampleInputs(const Module& module, const Options& options) {
  const std::vector<TensorInfo> inputs = module.inputs();
  const int64_t batch_size = options.batch_size > 0 ? choose_batch_size(module, options).size : 0;
  uint64_t random = options.seed;
  for (const TensorInfo& input : inputs) {
    Shape shape = input.shape;
    if (batch_size > 0 && is_batched(input, inputs[0])) shape[0] = batch_size;
    const size_t size = dtype_size(input.dtype);
    std::vector<char>& buffer =
        buffers_.emplace_back(element_count(shape) * size, input.dtype == DType::boolean ? 1 : 0);
    for (size_t at = 0; input.dtype >= DType::float16 && at < buffer.size(); at += size) {
      const float value = static_cast<float>(next_random(random) >> 40) * 0x1p-24F;
      convert(reinterpret_cast<const char*>(&value), kFloat32, 1, input.dtype, &buffer[at]);
    }
    tensors_.emplace_back(buffer.data(), input.dtype, shape);
  }
}

void check_outputs(const Options& options, bool out_is_weights) {
  std::vector<std::string> taken = {options.model, options.data, options.eval};
  for (const std::string& path : {options.out, options.checkpoint, options.log, options.trace}) {
    if (path.empty()) continue;
    const auto is_this = [&](const std::string& other) { return is_same_file(path, other); };
    // Training may replace the weights that it started from.
    const bool replaces_weights =
        std::any_of(options.weights.begin(), options.weights.end(), is_this);
    if (std::any_of(taken.begin(), taken.end(), is_this) ||
        (replaces_weights && !(out_is_weights && path == options.out))) {
      throw UsageError(text(path, ": this file is given twice, and writing it would destroy it"));
    }
    if (path != options.log && path != options.trace) require_writable(path);
    taken.push_back(path);
  }
}

}  // namespace penlight::cli
