// Optimisers and schedules, with the names and arithmetic of torch.optim.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "module.hpp"

namespace penlight::inline v1 {

/// A parameter or its gradient, where it lives in its module. It keeps the module alive; once that
/// is closed, reading throws.
class LiveTensor {
 public:
  enum class Kind : uint8_t { parameter, gradient };

  LiveTensor(detail::ModuleHandle module, const penlight_tensor_info& info, Kind kind)
      : module_(std::move(module)), info_(&info), kind_(kind) {}

  const char* name() const { return info_->name; }
  DType dtype() const { return static_cast<DType>(info_->dtype); }
  std::span<const int64_t> shape() const {
    return {info_->shape, static_cast<size_t>(info_->rank)};
  }
  Kind kind() const { return kind_; }

  /// A copy of its present value.
  Tensor read() const {
    const auto reader =
        kind_ == Kind::gradient ? penlight_module_read_gradient : penlight_module_read_weight;
    return detail::fetch(reader, c_module(), name())[0];
  }

  penlight_module* c_module() const { return module_.get(); }

 private:
  detail::ModuleHandle module_;
  const penlight_tensor_info* info_;
  Kind kind_;
};

using LiveTensors = std::vector<LiveTensor>;
using Settings = penlight_settings;
/// Such as `{{"lr", 0.1}, {"nesterov", 1}}`; penlight/training.h has each algorithm's names.
using NamedSettings = std::vector<penlight_setting>;

enum class Algorithm : penlight_algorithm {
  sgd = PENLIGHT_SGD,
  adam = PENLIGHT_ADAM,
  adamw = PENLIGHT_ADAMW,
  rmsprop = PENLIGHT_RMSPROP,
  adagrad = PENLIGHT_ADAGRAD,
  sparse_adam = PENLIGHT_SPARSE_ADAM,
};

/// penlight/training.h explains these.
struct PrivacyOptions {
  double noise_multiplier;
  double max_grad_norm;
  double expected_batch_size;
  int64_t dataset_size;
};

/// What all optimisers share. All its parameters belong to one module.
class Optimizer {
 public:
  Optimizer(Algorithm algorithm, const LiveTensors& parameters, const Settings& settings)
      : Optimizer(algorithm, parameters) {
    add_param_group(parameters, settings);
  }

  /// Settings that are left out have PyTorch's defaults, here and in `add_param_group_with`.
  static Optimizer create(Algorithm algorithm, const LiveTensors& parameters,
                          const NamedSettings& settings) {
    Optimizer optimizer(algorithm, parameters);
    optimizer.add_param_group_with(parameters, settings);
    return optimizer;
  }

  void add_param_group(const LiveTensors& parameters, const Settings& settings) {
    detail::check(penlight_optimizer_add_group(c_optimizer(), own_names(parameters).data(),
                                               parameters.size(), &settings));
  }
  void add_param_group_with(const LiveTensors& parameters, const NamedSettings& settings) {
    detail::check(penlight_optimizer_add_group_with(c_optimizer(), own_names(parameters).data(),
                                                    parameters.size(), settings.data(),
                                                    settings.size()));
  }

  /// Updates with all the gradients that the module keeps.
  void step() { detail::check(penlight_optimizer_step(c_optimizer(), nullptr, 0)); }

  /// Updates with these of them.
  void step(const LiveTensors& gradients) {
    std::vector<penlight_tensor> tensors(gradients.size());
    for (size_t i = 0; i < gradients.size(); ++i) {
      tensors[i].name = own_name(gradients[i], LiveTensor::Kind::gradient);
    }
    step_with(std::span<const penlight_tensor>(tensors));
  }

  /// Updates with named float32 gradients of your own. One with null data is the module's.
  void step_with(const TensorArguments& gradients) {
    detail::check(penlight_optimizer_step(c_optimizer(), gradients.data(), gradients.size()));
  }

  size_t group_count() const {
    size_t count = 0;
    detail::check(penlight_optimizer_group_count(c_optimizer(), &count));
    return count;
  }
  Settings settings(size_t group = 0) const {
    Settings settings = PENLIGHT_SGD_DEFAULTS;
    detail::check(penlight_optimizer_get_settings(c_optimizer(), group, &settings));
    return settings;
  }
  void set_settings(size_t group, const Settings& settings) {
    detail::check(penlight_optimizer_set_settings(c_optimizer(), group, &settings));
  }

  double setting(size_t group, const char* name) const {
    double value = 0;
    detail::check(penlight_optimizer_get_setting(c_optimizer(), group, name, &value));
    return value;
  }
  /// Changes all of these or none.
  void change_settings(size_t group, const NamedSettings& settings) {
    detail::check(
        penlight_optimizer_change_settings(c_optimizer(), group, settings.data(), settings.size()));
  }

  double lr(size_t group = 0) const { return settings(group).lr; }
  /// Of every group.
  void set_lr(double lr) {
    for (size_t group = 0; group < group_count(); ++group) {
      Settings changed = settings(group);
      changed.lr = lr;
      set_settings(group, changed);
    }
  }

  /// Each later update first scales its gradients down to this joint L2 norm; 0 ends that.
  void set_max_grad_norm(double max_norm) {
    detail::check(penlight_optimizer_set_max_grad_norm(c_optimizer(), max_norm));
  }

  /// Each later `TrainingModule::step` clips each example's gradient, and adds noise to their sum.
  void make_private(const PrivacyOptions& options) {
    const penlight_privacy privacy = {sizeof(privacy), options.noise_multiplier,
                                      options.max_grad_norm, options.expected_batch_size,
                                      options.dataset_size};
    detail::check(penlight_optimizer_make_private(c_optimizer(), &privacy));
  }
  /// The numbers of the examples for the next private step: a Poisson sample, perhaps empty.
  std::vector<int64_t> sample_batch() const {
    const Tensor indices = detail::fetch(penlight_optimizer_sample_batch, c_optimizer())[0];
    return {indices.elements<int64_t>().begin(), indices.elements<int64_t>().end()};
  }
  /// What the private steps so far have spent.
  double epsilon(double delta) const {
    double spent = 0;
    detail::check(penlight_optimizer_epsilon(c_optimizer(), delta, &spent));
    return spent;
  }

  penlight_optimizer* c_optimizer() const { return handle_.get(); }

 private:
  /// With no group yet.
  Optimizer(Algorithm algorithm, const LiveTensors& parameters) {
    if (parameters.empty()) {
      throw Error(Status::invalid_argument, "the optimizer got no parameters");
    }
    module_ = parameters[0].c_module();
    detail::check(penlight_optimizer_create(module_, static_cast<penlight_algorithm>(algorithm),
                                            handle_.out()));
  }

  std::vector<const char*> own_names(const LiveTensors& parameters) const {
    std::vector<const char*> names(parameters.size() + 1);  // never null, which would mean all
    for (size_t i = 0; i < parameters.size(); ++i) {
      names[i] = own_name(parameters[i], LiveTensor::Kind::parameter);
    }
    return names;
  }

  const char* own_name(const LiveTensor& tensor, LiveTensor::Kind kind) const {
    if (tensor.c_module() == module_ && tensor.kind() == kind) return tensor.name();
    throw Error(Status::invalid_argument,
                std::string("'") + tensor.name() + "' is not a " +
                    (kind == LiveTensor::Kind::gradient ? "gradient" : "parameter") +
                    " of the optimizer's module");
  }

  detail::OptimizerHandle handle_;
  penlight_module* module_ = nullptr;  // the handle keeps it alive
};

namespace detail {

inline penlight_setting flag(const char* name, bool value) { return {name, value ? 1.0 : 0.0}; }

}  // namespace detail

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool maximize = false;

  operator Settings() const {
    return {sizeof(Settings), lr,    weight_decay, momentum, dampening, 0, 0, 0,
            nesterov,         false, maximize};
  }
  NamedSettings named() const {
    return {{"lr", lr},
            {"momentum", momentum},
            {"dampening", dampening},
            {"weight_decay", weight_decay},
            detail::flag("nesterov", nesterov),
            detail::flag("maximize", maximize)};
  }
};

namespace detail {

template <bool kDecoupled>
struct AdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = kDecoupled ? 1e-2 : 0;
  bool amsgrad = false;
  bool maximize = false;

  operator Settings() const {
    return {sizeof(Settings), lr,  weight_decay, 0,       0,       betas[0],
            betas[1],         eps, false,        amsgrad, maximize};
  }
  NamedSettings named() const {
    return {{"lr", lr},
            {"beta1", betas[0]},
            {"beta2", betas[1]},
            {"eps", eps},
            {"weight_decay", weight_decay},
            flag("amsgrad", amsgrad),
            flag("maximize", maximize)};
  }
};

template <Algorithm kAlgorithm, class Options>
class OptimizerOf : public Optimizer {
 public:
  explicit OptimizerOf(const LiveTensors& parameters, const Options& options = {})
      : Optimizer(create(kAlgorithm, parameters, options.named())) {}

  void add_param_group(const LiveTensors& parameters, const Options& options) {
    add_param_group_with(parameters, options.named());
  }
};

}  // namespace detail

using AdamOptions = detail::AdamOptions<false>;
using AdamWOptions = detail::AdamOptions<true>;

struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
  bool maximize = false;

  NamedSettings named() const {
    return {{"lr", lr},
            {"alpha", alpha},
            {"eps", eps},
            {"weight_decay", weight_decay},
            {"momentum", momentum},
            detail::flag("centered", centered),
            detail::flag("maximize", maximize)};
  }
};

struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  bool maximize = false;

  NamedSettings named() const {
    return {{"lr", lr},
            {"lr_decay", lr_decay},
            {"weight_decay", weight_decay},
            {"initial_accumulator_value", initial_accumulator_value},
            {"eps", eps},
            detail::flag("maximize", maximize)};
  }
};

/// For the weights of embeddings with `sparse=True`.
struct SparseAdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  bool maximize = false;

  NamedSettings named() const {
    return {{"lr", lr},
            {"beta1", betas[0]},
            {"beta2", betas[1]},
            {"eps", eps},
            detail::flag("maximize", maximize)};
  }
};

using SGD = detail::OptimizerOf<Algorithm::sgd, SGDOptions>;
using Adam = detail::OptimizerOf<Algorithm::adam, AdamOptions>;
using AdamW = detail::OptimizerOf<Algorithm::adamw, AdamWOptions>;
using RMSprop = detail::OptimizerOf<Algorithm::rmsprop, RMSpropOptions>;
using Adagrad = detail::OptimizerOf<Algorithm::adagrad, AdagradOptions>;
using SparseAdam = detail::OptimizerOf<Algorithm::sparse_adam, SparseAdamOptions>;

namespace detail {

inline std::vector<double> last_lr(const Optimizer& optimizer, size_t schedule) {
  size_t count = optimizer.group_count();
  std::vector<double> rates(count);
  check(penlight_optimizer_get_last_lr(optimizer.c_optimizer(), schedule, rates.data(), &count));
  rates.resize(count);
  return rates;
}

}  // namespace detail

/// Sets its optimiser's rates. As in PyTorch, each step goes on from the rates that it finds, so
/// several schedules chain. Checkpoints save them with the optimiser.
/// For n `warmup_steps`, the rate first rises through 1/n, 2/n, ... n/n of the curve's first.
class LRScheduler {
 public:
  LRScheduler(const Optimizer& optimizer, const penlight_schedule& schedule)
      : optimizer_(optimizer) {
    detail::check(penlight_optimizer_add_schedule(optimizer_.c_optimizer(), &schedule, &number_));
  }

  void step() {
    detail::check(penlight_optimizer_step_schedule(optimizer_.c_optimizer(), number_));
  }

  /// The rates that it last set, by group.
  std::vector<double> get_last_lr() const { return detail::last_lr(optimizer_, number_); }

 private:
  Optimizer optimizer_;
  size_t number_ = 0;
};

struct StepLROptions {
  int64_t step_size = 1;
  double gamma = 0.1;
  int64_t warmup_steps = 0;
};

struct StepLR : LRScheduler {
  StepLR(const Optimizer& optimizer, const StepLROptions& options)
      : LRScheduler(optimizer, {sizeof(penlight_schedule), PENLIGHT_STEP_LR, options.step_size,
                                options.warmup_steps, options.gamma, 0, 0, 0}) {}
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  int64_t total_iters = 5;
  int64_t warmup_steps = 0;
};

struct LinearLR : LRScheduler {
  LinearLR(const Optimizer& optimizer, const LinearLROptions& options)
      : LRScheduler(optimizer,
                    {sizeof(penlight_schedule), PENLIGHT_LINEAR_LR, options.total_iters,
                     options.warmup_steps, 0, options.start_factor, options.end_factor, 0}) {}
};

struct CosineAnnealingLROptions {
  int64_t T_max = 0;
  double eta_min = 0;
  int64_t warmup_steps = 0;
};

struct CosineAnnealingLR : LRScheduler {
  CosineAnnealingLR(const Optimizer& optimizer, const CosineAnnealingLROptions& options)
      : LRScheduler(optimizer, {sizeof(penlight_schedule), PENLIGHT_COSINE_LR, options.T_max,
                                options.warmup_steps, 0, 0, 0, options.eta_min}) {}
};

/// penlight/training.h explains these.
struct ReduceLROnPlateauOptions {
  double factor = 0.1;
  int64_t patience = 10;
  double threshold = 1e-4;
  int64_t cooldown = 0;
  double min_lr = 0;
  double eps = 1e-8;
  bool maximize = false;
  bool absolute_threshold = false;
};

/// Lowers its optimiser's rates when a metric stops improving. Checkpoints save it too.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(const Optimizer& optimizer, const ReduceLROnPlateauOptions& o = {})
      : optimizer_(optimizer) {
    const penlight_plateau plateau = {sizeof(plateau), o.factor,   o.patience,
                                      o.threshold,     o.cooldown, o.min_lr,
                                      o.eps,           o.maximize, o.absolute_threshold};
    detail::check(penlight_optimizer_add_plateau(optimizer_.c_optimizer(), &plateau, &number_));
  }

  void step(double metric) {
    detail::check(penlight_optimizer_report_metric(optimizer_.c_optimizer(), number_, metric));
  }
  std::vector<double> get_last_lr() const { return detail::last_lr(optimizer_, number_); }

 private:
  Optimizer optimizer_;
  size_t number_ = 0;
};

}  // namespace penlight::inline v1
