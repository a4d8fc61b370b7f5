// penlight._native: penlight.hpp, call for call. The package around it gives it Python's idiom.
// Whatever may wait for a module's turn lets go of the GIL.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "gil.h"
#include "language.h"
#include "penlight/internal/tooling.hpp"
#include "tokenizer.h"

namespace penlight::python {
namespace {

using Strings = std::vector<std::string>;
using Unlocked = nb::call_guard<GilRelease>;

template <class Work>
auto unlocked(const Work& work) {
  const GilRelease release;
  return work();
}

/// Paths come as os.fsencode gives them.
std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  const auto raise = [](Status status, const char* message) {
    const nb::object kinds = nb::module_::import_("penlight._errors").attr("BY_STATUS");
    const nb::object kind = kinds[nb::int_(static_cast<int>(status))];
    PyErr_SetObject(kind.ptr(), to_str(message).ptr());
  };
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    raise(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    raise(Status::out_of_memory, "out of memory");
  }
}

nb::tuple to_tuple(std::span<const int64_t> shape) {
  return nb::tuple(nb::cast(std::vector(shape.begin(), shape.end())));
}

nb::list describe(const std::vector<TensorInfo>& infos) {
  nb::list described;
  for (const TensorInfo& info : infos) {
    nb::list symbols;
    for (const std::string& symbol : info.symbols) symbols.append(to_str(symbol));
    described.append(nb::make_tuple(to_str(info.name), dtype_name(info.dtype), to_tuple(info.shape),
                                    nb::tuple(symbols), info.trainable, info.stored));
  }
  return described;
}

nb::tuple describe(const Memory& memory) {
  return nb::make_tuple(memory.mapped, memory.weights, memory.gradients, memory.optimizer,
                        memory.activations, memory.total);
}

/// Calls `work` on the arrays as tensors, without the GIL.
template <class Work>
auto with_inputs(const nb::tuple& inputs, const Work& work) {
  const Arguments arguments(inputs);
  return unlocked([&] { return work(arguments.tensors()); });
}

Model load_model(const nb::bytes& path, const std::vector<nb::bytes>& data_paths) {
  const Source file = to_string(path);
  std::vector<Source> data;
  data.reserve(data_paths.size());
  for (const nb::bytes& data_path : data_paths) data.emplace_back(to_string(data_path));
  return unlocked([&] { return Model::load(file, data); });
}

nb::list method_names(const Model& model) {
  nb::list names;
  for (const MethodInfo& method : model.methods()) names.append(to_str(method.name));
  return names;
}

void load_state_dict(Module& self, const nb::dict& tensors, bool strict) {
  const Arguments arguments(tensors);
  unlocked([&] { self.load_state_dict(arguments.tensors(), strict); });
}

std::optional<Precision> to_precision(const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  return precision_named(*name);
}

void bind_module(nb::module_& scope) {
  nb::class_<Model>(scope, "Model").def_static("load", load_model).def("methods", method_names);
  nb::class_<Module>(scope, "Module")
      .def_static(
          "create",
          [](const Model& model, const std::string& method, int threads, uint64_t budget,
             uint64_t seed, const std::optional<std::string>& precision) {
            return Module(model, {.method = method,
                                  .threads = threads,
                                  .memory_budget = budget,
                                  .seed = seed,
                                  .precision = to_precision(precision)});
          },
          Unlocked())
      .def("forward",
           [](Module& self, const nb::tuple& inputs) {
             return to_list(with_inputs(inputs, [&](auto& all) { return self.forward(all); }));
           })
      .def("execute",
           [](Module& self, const std::string& method, const nb::tuple& inputs) {
             return to_list(
                 with_inputs(inputs, [&](auto& all) { return self.execute(method, all); }));
           })
      .def("prepare_forward",
           [](Module& self, const nb::tuple& inputs) {
             return describe(
                 with_inputs(inputs, [&](auto& all) { return self.prepare_forward(all); }));
           })
      .def("state_dict",
           [](const Module& self, bool changing_only) {
             return to_dict(unlocked([&] { return self.state_dict(changing_only); }));
           })
      .def("load_state_dict", load_state_dict)
      .def("save_weights",
           [](const Module& self, const nb::bytes& path, bool changing_only) {
             unlocked([&, file = to_string(path)] { self.save_weights(file, changing_only); });
           })
      .def("load_weights",
           [](Module& self, const nb::bytes& path, bool strict) {
             unlocked([&, file = to_string(path)] { self.load_weights(file, strict); });
           })
      .def("inputs", [](const Module& self) { return describe(self.inputs()); })
      .def("outputs", [](const Module& self) { return describe(self.outputs()); })
      .def("weights", [](const Module& self) { return describe(self.weights()); })
      .def("threads", &Module::threads)
      .def("instruction_set", &Module::instruction_set)
      .def("compilations", &Module::compilations, Unlocked())
      .def("cancel", &Module::cancel)
      .def("close", &Module::close, Unlocked());
}

TrainingModule create_training(
    const Model& model, const std::string& method, int threads, uint64_t budget, uint64_t seed,
    const std::optional<std::string>& precision, const std::optional<std::string>& loss,
    const std::optional<Strings>& trainable, const Strings& input_gradients, bool allow_non_finite,
    const Strings& train, const Strings& eval, const std::vector<float>& weight,
    const std::vector<float>& pos_weight, double label_smoothing,
    std::optional<int64_t> ignore_index) {
  return TrainingModule(model,
                        {.method = method,
                         .loss = loss ? loss_named(*loss) : Loss::none,
                         .trainable = trainable ? Patterns(*trainable) : Patterns(),
                         .threads = threads,
                         .memory_budget = budget,
                         .seed = seed,
                         .input_gradients = input_gradients,
                         .allow_non_finite = allow_non_finite,
                         .train = train,
                         .eval = eval,
                         .precision = to_precision(precision),
                         .loss_options = {weight, pos_weight, label_smoothing, ignore_index}});
}

void save_checkpoint(const TrainingModule& self, const nb::bytes& path,
                     const std::optional<Optimizer>& optimizer, const nb::dict& values) {
  Extras extras;
  for (const auto [key, value] : values) {
    extras[nb::cast<std::string>(key)] = nb::cast<std::string>(value);
  }
  unlocked([&, file = to_string(path)] {
    optimizer ? self.save_checkpoint(file, *optimizer, extras) : self.save_checkpoint(file, extras);
  });
}

nb::dict load_checkpoint(TrainingModule& self, const nb::bytes& path,
                         std::optional<Optimizer> optimizer) {
  const Extras extras = unlocked([&, file = to_string(path)] {
    return optimizer ? self.load_checkpoint(file, *optimizer) : self.load_checkpoint(file);
  });
  nb::dict values;
  for (const auto& [key, value] : extras) values[to_str(key)] = to_str(value);
  return values;
}

void bind_training_module(nb::module_& scope) {
  nb::class_<TrainingModule, Module>(scope, "TrainingModule")
      .def_static("create_training", create_training, Unlocked())
      .def("forward_backward",
           [](TrainingModule& self, const nb::tuple& inputs, bool accumulate) {
             return to_list(with_inputs(
                 inputs, [&](auto& all) { return self.forward_backward(all, accumulate); }));
           })
      .def("step",
           [](TrainingModule& self, Optimizer& optimizer, const nb::tuple& inputs) {
             return to_list(
                 with_inputs(inputs, [&](auto& all) { return self.step(optimizer, all); }));
           })
      .def("prepare_step",
           [](TrainingModule& self, std::optional<Optimizer> optimizer, const nb::tuple& inputs) {
             return describe(with_inputs(inputs, [&](auto& all) {
               return optimizer ? self.prepare_step(*optimizer, all)
                                : self.prepare_forward_backward(all);
             }));
           })
      .def("input_gradients",
           [](const TrainingModule& self) {
             return to_dict(unlocked([&] { return self.input_gradients(); }));
           })
      .def("named_parameters", &TrainingModule::named_parameters)
      .def("named_gradients", &TrainingModule::named_gradients, Unlocked())
      .def("zero_grad", &TrainingModule::zero_grad, Unlocked())
      .def("clip_grad_norm", &TrainingModule::clip_grad_norm, Unlocked())
      .def("save_checkpoint", save_checkpoint)
      .def("load_checkpoint", load_checkpoint);
}

using SettingsByName = std::map<std::string, double>;

NamedSettings borrow(const SettingsByName& settings) {
  NamedSettings named;
  for (const auto& [name, value] : settings) named.push_back({name.c_str(), value});
  return named;
}

/// By name: each one's number, and the names of its settings that are flags.
nb::dict algorithms() {
  nb::dict all;
  for (const tooling::AlgorithmInfo& algorithm : tooling::algorithms()) {
    Strings flags;
    for (const tooling::SettingInfo& setting : algorithm.settings) {
      if (setting.is_flag) flags.push_back(setting.name);
    }
    const size_t number = all.size();
    all[algorithm.name.c_str()] = nb::make_tuple(number, flags);
  }
  return all;
}

void step_with(Optimizer& self, const nb::dict& gradients) {
  const Arguments arguments(gradients);
  unlocked([&] { self.step_with(arguments.tensors()); });
}

LRScheduler create_scheduler(const Optimizer& optimizer, penlight_curve curve, int64_t period,
                             int64_t warmup_steps, double gamma, double start_factor,
                             double end_factor, double eta_min) {
  return {optimizer,
          {sizeof(penlight_schedule), curve, period, warmup_steps, gamma, start_factor, end_factor,
           eta_min}};
}

ReduceLROnPlateau create_plateau(const Optimizer& optimizer, double factor, int64_t patience,
                                 double threshold, int64_t cooldown, double min_lr, double eps,
                                 bool maximize, bool absolute_threshold) {
  return ReduceLROnPlateau(optimizer, {factor, patience, threshold, cooldown, min_lr, eps, maximize,
                                       absolute_threshold});
}

void bind_optimizer(nb::module_& scope) {
  nb::class_<LiveTensor>(scope, "LiveTensor")
      .def("name", [](const LiveTensor& self) { return to_str(self.name()); })
      .def("dtype", [](const LiveTensor& self) { return dtype_name(self.dtype()); })
      .def("shape", [](const LiveTensor& self) { return to_tuple(self.shape()); })
      .def("read",
           [](const LiveTensor& self) { return to_numpy(unlocked([&] { return self.read(); })); });
  scope.def("algorithms", algorithms);
  nb::class_<Optimizer>(scope, "Optimizer")
      .def_static(
          "create",
          [](penlight_algorithm algorithm, const LiveTensors& parameters,
             const SettingsByName& settings) {
            return Optimizer::create(static_cast<Algorithm>(algorithm), parameters,
                                     borrow(settings));
          },
          Unlocked())
      .def(
          "add_param_group",
          [](Optimizer& self, const LiveTensors& parameters, const SettingsByName& settings) {
            self.add_param_group_with(parameters, borrow(settings));
          },
          Unlocked())
      .def("step", nb::overload_cast<const LiveTensors&>(&Optimizer::step), Unlocked())
      .def("step_with", step_with)
      .def("step_all", nb::overload_cast<>(&Optimizer::step), Unlocked())
      .def("setting", &Optimizer::setting, Unlocked())
      .def(
          "change_settings",
          [](Optimizer& self, size_t group, const SettingsByName& settings) {
            self.change_settings(group, borrow(settings));
          },
          Unlocked())
      .def(
          "make_private",
          [](Optimizer& self, double noise_multiplier, double max_grad_norm,
             double expected_batch_size, int64_t dataset_size) {
            self.make_private({noise_multiplier, max_grad_norm, expected_batch_size, dataset_size});
          },
          Unlocked())
      .def("sample_batch", &Optimizer::sample_batch, Unlocked())
      .def("epsilon", &Optimizer::epsilon, Unlocked())
      .def("set_max_grad_norm", &Optimizer::set_max_grad_norm, Unlocked());
  nb::class_<LRScheduler>(scope, "LRScheduler")
      .def_static("create", create_scheduler, Unlocked())
      .def("step", &LRScheduler::step, Unlocked())
      .def("get_last_lr", &LRScheduler::get_last_lr, Unlocked());
  nb::class_<ReduceLROnPlateau>(scope, "ReduceLROnPlateau")
      .def_static("create", create_plateau, Unlocked())
      .def("step", &ReduceLROnPlateau::step, Unlocked())
      .def("get_last_lr", &ReduceLROnPlateau::get_last_lr, Unlocked());
}

}  // namespace

NB_MODULE(_native, scope) {
  // Objects that daemon threads or tracebacks hold at exit are no leaks.
  nb::set_leak_warnings(false);
  prepare_for_exit();
  nb::register_exception_translator(translate);
  scope.def("version", version);
  scope.def("supports_operator", tooling::supports_operator);
  bind_module(scope);
  bind_optimizer(scope);
  bind_training_module(scope);
  bind_tokenizer(scope);
  bind_language_model(scope);
}

}  // namespace penlight::python
