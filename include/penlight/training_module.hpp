// Training a model.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optimizer.hpp"

namespace penlight::inline v1 {

/// With a loss, the model's first output is the prediction and the target is the last input.
enum class Loss : penlight_loss {
  none = PENLIGHT_LOSS_NONE,  // the model's first output is the loss
  cross_entropy = PENLIGHT_LOSS_CROSS_ENTROPY,
  nll = PENLIGHT_LOSS_NLL,
  mse = PENLIGHT_LOSS_MSE,
  l1 = PENLIGHT_LOSS_L1,
  bce_with_logits = PENLIGHT_LOSS_BCE_WITH_LOGITS,
};

/// "cross_entropy", "nll", "mse", "l1" or "bce_with_logits".
inline Loss loss_named(std::string_view name) {
  constexpr std::array<std::string_view, 5> kNames = {"cross_entropy", "nll", "mse", "l1",
                                                      "bce_with_logits"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Loss>(PENLIGHT_LOSS_CROSS_ENTROPY + i);
  }
  throw Error(Status::invalid_argument,
              "there is no loss named '" + std::string(name) +
                  "'; choose cross_entropy, nll, mse, l1 or bce_with_logits");
}

/// Glob patterns, such as `{"classifier.*"}`. An empty vector matches nothing; `{}` is the default.
class Patterns {
 public:
  Patterns() = default;
  Patterns(std::vector<std::string> patterns) : patterns_(std::move(patterns)), given_(true) {}
  Patterns(std::initializer_list<std::string> patterns) : patterns_(patterns), given_(true) {}

 private:
  friend class TrainingModule;

  /// Empty for the default; otherwise with a last, null entry.
  std::vector<const char*> c_strings() const {
    std::vector<const char*> strings;
    for (const std::string& pattern : patterns_) strings.push_back(pattern.c_str());
    if (given_) strings.push_back(nullptr);
    return strings;
  }

  std::vector<std::string> patterns_;
  bool given_ = false;
};

/// As in torch.nn.functional. A loss refuses those that it lacks.
struct LossOptions {
  /// One for each class.
  std::vector<float> weight = {};
  /// One, or one for each position of the last axis.
  std::vector<float> pos_weight = {};
  double label_smoothing = 0;
  /// By default, -100.
  std::optional<int64_t> ignore_index = {};
};

struct TrainingOptions {
  /// Files that supply or replace weights, such as a .ptd; only `load` reads them.
  std::vector<Source> data_path = {};
  std::string method = "forward";
  Loss loss = Loss::none;
  /// By default, as exported.
  Patterns trainable = {};
  /// 0: the number of fast cores; after `load_checkpoint`, the number that was saved.
  int threads = 0;
  /// Bytes that the module may allocate; 0: no limit.
  uint64_t memory_budget = 0;
  uint64_t seed = 0;
  /// The inputs whose gradients are wanted.
  Patterns input_gradients = {};
  /// Lets an infinite or NaN loss or gradient through, in place of throwing.
  bool allow_non_finite = false;
  /// The paths of the modules to train as after PyTorch's `train()` or `eval()` on them, such as
  /// `{"features"}`. Where the two meet, the pattern that lies within the other wins.
  Patterns train = {};
  Patterns eval = {};
  /// By default, float32; after `load_checkpoint`, the precision that was saved.
  std::optional<Precision> precision = {};
  LossOptions loss_options = {};
};

/// What you keep in a checkpoint, such as the position in the data.
using Extras = std::map<std::string, std::string>;

class TrainingModule : public Module {
 public:
  static TrainingModule load(const Source& file, const TrainingOptions& options = {}) {
    return TrainingModule(Model::load(file, options.data_path), options);
  }

  explicit TrainingModule(const Model& model, const TrainingOptions& options = {})
      : Module(create(model, options)) {}

  /// The loss, then the other outputs. The gradients are kept, or added to those that are.
  Tensors forward_backward(const TensorArguments& inputs, bool accumulate = false) {
    return detail::fetch(penlight_module_forward_backward, c_module(), inputs.data(), inputs.size(),
                         accumulate);
  }

  /// `forward_backward` and the optimiser's step as one plan, which keeps no gradients.
  Tensors step(Optimizer& optimizer, const TensorArguments& inputs) {
    return detail::fetch(penlight_module_step, c_module(), optimizer.c_optimizer(), inputs.data(),
                         inputs.size());
  }

  /// The trainable ones, in PyTorch's order.
  LiveTensors named_parameters() const {
    LiveTensors parameters;
    for (const penlight_tensor_info* weight : std::span(info().weights, info().weight_count)) {
      if ((weight->flags & PENLIGHT_TENSOR_TRAINABLE) == 0) continue;
      parameters.emplace_back(handle(), *weight, LiveTensor::Kind::parameter);
    }
    return parameters;
  }

  /// Those that are kept: none after `step`, and none for a parameter that the loss does not reach.
  LiveTensors named_gradients() const {
    LiveTensors gradients;
    for (const penlight_tensor_info* weight : std::span(info().weights, info().weight_count)) {
      bool present = false;
      detail::check(penlight_module_has_gradient(c_module(), weight->name, &present));
      if (present) gradients.emplace_back(handle(), *weight, LiveTensor::Kind::gradient);
    }
    return gradients;
  }

  /// Copies of the latest call's gradients for the inputs that the options named.
  Tensors input_gradients() const {
    return detail::fetch(penlight_module_input_gradients, c_module());
  }

  void zero_grad() { detail::check(penlight_module_zero_grad(c_module())); }

  /// Scales the kept gradients down to this joint L2 norm, and gives their norm from before.
  double clip_grad_norm(double max_norm) {
    double norm = 0;
    detail::check(penlight_module_clip_grad_norm(c_module(), max_norm, &norm));
    return norm;
  }

  /// Compiles `step` for these types and shapes; the elements are not read.
  Memory prepare_step(Optimizer& optimizer, const TensorArguments& inputs) {
    return prepare(optimizer.c_optimizer(), inputs);
  }
  Memory prepare_forward_backward(const TensorArguments& inputs) {
    return prepare(nullptr, inputs);
  }

  /// The optimiser's schedules are saved with it.
  void save_checkpoint(const std::string& path, const Optimizer& optimizer,
                       const Extras& extras = {}) const {
    save(path, optimizer.c_optimizer(), extras);
  }
  void save_checkpoint(const std::string& path, const Extras& extras = {}) const {
    save(path, nullptr, extras);
  }
  Extras load_checkpoint(const Source& file, Optimizer& optimizer) {
    return restore(file, optimizer.c_optimizer());
  }
  Extras load_checkpoint(const Source& file) { return restore(file, nullptr); }

 private:
  static detail::ModuleHandle create(const Model& model, const TrainingOptions& options) {
    const std::vector<const char*> trainable = options.trainable.c_strings();
    const std::vector<const char*> inputs = options.input_gradients.c_strings();
    const std::vector<const char*> train = options.train.c_strings();
    const std::vector<const char*> eval = options.eval.c_strings();
    const penlight_module_options module_options = detail::module_options(options);
    const auto& [weight, pos_weight, label_smoothing, ignore_index] = options.loss_options;
    const penlight_training_options training = {sizeof(training),
                                                static_cast<penlight_loss>(options.loss),
                                                trainable.empty() ? nullptr : trainable.data(),
                                                options.trainable.patterns_.size(),
                                                inputs.data(),
                                                options.input_gradients.patterns_.size(),
                                                options.seed,
                                                options.allow_non_finite,
                                                {},
                                                train.data(),
                                                options.train.patterns_.size(),
                                                eval.data(),
                                                options.eval.patterns_.size(),
                                                weight.data(),
                                                weight.size(),
                                                pos_weight.data(),
                                                pos_weight.size(),
                                                label_smoothing,
                                                ignore_index ? &*ignore_index : nullptr};
    detail::ModuleHandle module;
    detail::check(
        penlight_training_module_create(model.c_model(), &module_options, &training, module.out()));
    return module;
  }

  Memory prepare(penlight_optimizer* optimizer, const TensorArguments& inputs) {
    Memory memory{};
    memory.size = sizeof(memory);
    detail::check(
        penlight_module_prepare_step(c_module(), optimizer, inputs.data(), inputs.size(), &memory));
    return memory;
  }

  void save(const std::string& path, penlight_optimizer* optimizer, const Extras& extras) const {
    std::vector<Tensor> tensors;
    for (const auto& [key, value] : extras) {
      const std::array<int64_t, 1> shape = {std::ssize(value)};
      tensors.push_back(Tensor(value.data(), DType::uint8, shape).named(key.c_str()));
    }
    const TensorArguments arguments(tensors);
    detail::check(penlight_module_save_checkpoint(c_module(), path.c_str(), optimizer,
                                                  arguments.data(), arguments.size()));
  }

  Extras restore(const Source& file, penlight_optimizer* optimizer) {
    const penlight_source source = file.c_source();
    Extras extras;
    for (const Tensor& tensor :
         detail::fetch(penlight_module_load_checkpoint, c_module(), &source, optimizer)) {
      extras[tensor.name()].assign(static_cast<const char*>(tensor.data()), tensor.byte_size());
    }
    return extras;
  }
};

}  // namespace penlight::inline v1
