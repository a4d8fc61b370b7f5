#include "api/training/handles.h"

using namespace penlight;
using namespace penlight::api;
using train::Executable;

namespace penlight::api {

TrainingTurn::TrainingTurn(penlight_module* handle) : Turn(handle), owner_(handle) {
  require(handle->trains, ErrorCode::invalid_state, handle->file_name,
          ": the module was not loaded for training");
}

train::Optimizer* TrainingTurn::own(penlight_optimizer* optimizer) const {
  if (optimizer == nullptr) return nullptr;
  require(optimizer->module.get() == owner_, ErrorCode::invalid_argument,
          "the optimiser was made for another module's parameters");
  return optimizer->optimizer;
}

}  // namespace penlight::api

namespace {

std::vector<std::string> read_patterns(const char* const* patterns, size_t count) {
  if (count > 0) require_pointer(static_cast<const void*>(patterns), "the list of patterns");
  std::vector<std::string> result;
  for (size_t i = 0; i < count; ++i) result.emplace_back(&given(patterns[i], "a pattern"));
  return result;
}

core::Tensor read_loss_weights(const float* weights, size_t count) {
  if (count == 0) return {};
  require_pointer(weights, "the list of weights");
  return core::Tensor::copy_of(DType::float32, {static_cast<int64_t>(count)}, weights);
}

train::LossOptions read_loss(const penlight_training_options& from) {
  return {read_enum(from.loss, train::Loss::bce_with_logits, "loss"),
          read_loss_weights(from.weight, from.weight_count),
          read_loss_weights(from.pos_weight, from.pos_weight_count), from.label_smoothing,
          from.ignore_index != nullptr ? std::optional(*from.ignore_index) : std::nullopt};
}

train::TrainingOptions read_options(const penlight_training_options& from) {
  train::TrainingOptions options{
      .loss = read_loss(from),
      .input_gradients = read_patterns(from.input_gradients, from.input_gradient_count),
      .allow_non_finite = from.allow_non_finite,
      .train = read_patterns(from.train, from.train_count),
      .eval = read_patterns(from.eval, from.eval_count)};
  if (from.trainable != nullptr) {
    options.trainable = read_patterns(from.trainable, from.trainable_count);
  }
  return options;
}

}  // namespace

penlight_status penlight_training_module_create(penlight_model* model,
                                                const penlight_module_options* options,
                                                const penlight_training_options* training,
                                                penlight_module** module) {
  return guarded([&] {
    const auto make = [&](const auto& shared, runtime::ModuleOptions chosen) {
      const penlight_training_options own = read_struct(training);
      if (own.seed != 0) chosen.seed = own.seed;
      return std::make_unique<train::TrainingModule>(shared, chosen, read_options(own));
    };
    create_module(model, options, /*trains=*/true, make, module);
  });
}

penlight_status penlight_module_forward_backward(penlight_module* module,
                                                 const penlight_tensor* inputs, size_t count,
                                                 bool accumulate, penlight_tensors** outputs) {
  return guarded([&] {
    const TrainingTurn turn(module);
    turn.in_model([&] {
      const runtime::Inputs views = turn.view(inputs, count);
      Executable& executable = turn.trainer().prepare_forward_backward(views, accumulate);
      turn.with_outputs(executable, outputs, [&](runtime::Outputs results) {
        turn.trainer().forward_backward(executable, views, results, accumulate);
      });
    });
  });
}

penlight_status penlight_module_step(penlight_module* module, penlight_optimizer* optimizer,
                                     const penlight_tensor* inputs, size_t count,
                                     penlight_tensors** outputs) {
  return guarded([&] {
    const TrainingTurn turn(module);
    turn.in_model([&] {
      train::Optimizer& updater = given(turn.own(optimizer), "the optimiser");
      const runtime::Inputs views = turn.view(inputs, count);
      Executable& executable = turn.trainer().prepare_step(updater, views);
      turn.with_outputs(executable, outputs, [&](runtime::Outputs results) {
        turn.trainer().step(executable, updater, views, results);
      });
    });
  });
}

penlight_status penlight_module_prepare_step(penlight_module* module, penlight_optimizer* optimizer,
                                             const penlight_tensor* inputs, size_t count,
                                             penlight_memory* memory) {
  return guarded([&] {
    const TrainingTurn turn(module);
    turn.in_model([&] {
      train::Optimizer* updater = turn.own(optimizer);
      const runtime::Inputs views = turn.view(inputs, count);
      turn.report_memory(updater != nullptr ? turn.trainer().prepare_step(*updater, views)
                                            : turn.trainer().prepare_forward_backward(views, false),
                         memory);
    });
  });
}

penlight_status penlight_module_has_gradient(penlight_module* module, const char* name,
                                             bool* present) {
  return guarded([&] {
    const TrainingTurn turn(module);
    const size_t weight = turn.module().weights().index_of(&given(name, "the name"));
    given(present, "the result") = turn.trainer().has_gradient(weight);
  });
}

penlight_status penlight_module_read_gradient(penlight_module* module, const char* name,
                                              penlight_tensors** tensors) {
  return guarded([&] {
    const TrainingTurn turn(module);
    penlight_tensors*& result = given(tensors, "the result");
    const size_t weight = turn.module().weights().index_of(&given(name, "the name"));
    result = new penlight_tensors({{name, turn.trainer().gradient(weight)}});
  });
}

penlight_status penlight_module_input_gradients(penlight_module* module,
                                                penlight_tensors** tensors) {
  return guarded([&] {
    const TrainingTurn turn(module);
    penlight_tensors*& result = given(tensors, "the result");
    result = new penlight_tensors(turn.trainer().input_gradients());
  });
}

penlight_status penlight_module_zero_grad(penlight_module* module) {
  return guarded([&] { TrainingTurn(module).trainer().zero_grad(); });
}

penlight_status penlight_module_clip_grad_norm(penlight_module* module, double max_norm,
                                               double* norm) {
  return guarded([&] {
    const double before = TrainingTurn(module).trainer().clip_grad_norm(max_norm);
    if (norm != nullptr) *norm = before;
  });
}
