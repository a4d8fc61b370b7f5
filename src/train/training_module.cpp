#include "train/training_module.h"

#include <algorithm>
#include <cstring>

#include "autodiff/autodiff.h"
#include "graph/hash.h"
#include "graph/ops.h"
#include "runtime/inputs.h"
#include "train/digest.h"
#include "train/safeguards.h"
#include "train/selection.h"

namespace penlight::train {

using namespace graph;
using runtime::Purpose;
using runtime::Recording;

namespace {

/// Rethrows a failed check. That for infinities, which takes the loss and then the gradient of each
/// of `reached`, gets the name of the one at fault.
[[noreturn]] void rethrow_with_name(const plan::OutOfBounds& failure,
                                    const runtime::Weights& weights,
                                    std::span<const size_t> reached) {
  if (failure.code() != ErrorCode::not_finite) throw failure;
  const auto position = static_cast<size_t>(failure.value);
  fail(ErrorCode::not_finite,
       position == 0 ? "the loss"
                     : text("the gradient of '", weights[reached[position - 1]].name(), "'"),
       " is not finite; no weight was changed");
}

}  // namespace

TrainingModule::TrainingModule(const std::shared_ptr<const runtime::Model>& model,
                               const runtime::ModuleOptions& options,
                               const TrainingOptions& training)
    : TrainingModule(switch_modes(model, options.method, training.train, training.eval), options,
                     training) {}

TrainingModule::TrainingModule(const SwitchedModel& switched, const runtime::ModuleOptions& options,
                               const TrainingOptions& training)
    : Module(switched.model, options,
             select_trainable(switched.model->method(options.method), training.trainable)),
      switches_(switched.switches),
      loss_(training.loss),
      allow_non_finite_(training.allow_non_finite),
      kept_(weights().size()) {
  require(!method().joint || loss() == Loss::none, ErrorCode::invalid_argument,
          "the model holds its own loss and backward pass, so it takes no other loss");
  set_signature(with_loss(signature(), loss_));
  gradient_inputs_ = select_inputs(signature().inputs, training.input_gradients);
  input_gradients_.reserve(gradient_inputs_.size());
}

void TrainingModule::record_forward(Recording& recording, Inputs inputs) {
  const size_t own_count = method().inputs.size();
  if (loss() == Loss::none || inputs.size() != own_count + 1) {
    return Module::record_forward(recording, inputs);
  }
  Module::record_forward(recording, inputs.first(own_count));
  Values& outputs = recording.computation.outputs;
  outputs.insert(outputs.begin(), apply_loss(loss_, outputs.at(0), recording.inputs().back()));
  recording.output_names.insert(recording.output_names.begin(), "loss");
}

aten::Trace TrainingModule::record_loss(Recording& recording, Inputs inputs) {
  runtime::check_input_count(signature().inputs, inputs.size());
  require(method().training_obstacle.empty(), ErrorCode::unsupported,
          "this file runs, but cannot be trained: ", method().training_obstacle);
  runtime::check_inputs(method(), inputs.first(method().inputs.size()));
  return trace_loss(recording, inputs.size());
}

aten::Trace TrainingModule::trace_loss(Recording& recording, size_t input_count) {
  aten::Trace traced = trace_for_training(recording);
  Values& outputs = traced.outputs;
  if (loss() != Loss::none) {
    outputs.insert(outputs.begin(),
                   apply_loss(loss_, outputs[0], recording.inputs()[input_count - 1]));
  }
  require(outputs[0].size() == 1, ErrorCode::invalid_argument, "the loss has shape ",
          outputs[0].shape(), "; it must be one number");
  for (size_t i = 0; i < outputs.size(); ++i) {
    recording.add_output(signature().outputs[i].name, outputs[i]);
  }

  return traced;
}

TrainingModule::Backward TrainingModule::record_gradients(Recording& recording,
                                                          const aten::Trace& traced) {
  const Value loss = traced.outputs[0];
  Values variables;
  for (const size_t input : gradient_inputs_) variables.push_back(recording.inputs()[input]);
  for (const runtime::Weight& weight : weights()) {
    if (weight.trainable && !method().joint) variables.push_back(recording.read(weight.stored));
  }
  const Values derived = autodiff::gradients(loss, variables);
  record_input_gradients(recording, std::span(derived).first(gradient_inputs_.size()));

  Backward backward{.loss = loss, .updates = traced.updates};
  size_t next = gradient_inputs_.size();
  for (size_t i = 0; i < weights().size(); ++i) {
    const runtime::Weight& weight = weights()[i];
    if (!weight.trainable) {
      backward.updates[i] = {};
      continue;
    }
    const Value gradient =
        method().joint
            ? permute(reshape(traced.gradients[i], weight.definition->value.shape()), weight.order)
            : derived[next++];
    const Value parameter = traced.updates[i] ? traced.updates[i] : recording.read(weight.stored);
    if (!gradient) continue;
    Gradient& added =
        backward.gradients.emplace_back(Gradient{i, parameter, cast(gradient, DType::float32)});
    if (aten::kHasTables && weight.table != aten::TableKind::none) added = by_rows(added);
  }
  return backward;
}

void TrainingModule::record_input_gradients(Recording& recording, std::span<const Value> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    const Shape& shape = recording.inputs()[gradient_inputs_[i]].shape();
    const Value zeros = full(recording.graph(), {DType::float32, shape}, 0);
    recording.results.push_back(core::Tensor::uninitialized(DType::float32, shape));
    recording.assign(recording.results.back(), values[i] ? cast(values[i], DType::float32) : zeros);
  }
}

/// Adds the check for infinities and the model's own writes to parameters, and compiles.
Executable& TrainingModule::compile_training_call(const Purpose& purpose, Inputs inputs,
                                                  Recording& recording, const Backward& backward) {
  Values checked = {backward.loss};
  std::vector<size_t> reached;
  for (const Gradient& gradient : backward.gradients) {
    checked.push_back(gradient.value);
    reached.push_back(gradient.weight);
  }
  if (!allow_non_finite_) recording.add_guard(check_finite(checked));
  for (size_t i = 0; i < backward.updates.size(); ++i) {
    if (backward.updates[i]) recording.assign(weights()[i].stored, backward.updates[i]);
  }
  try {
    Executable& executable = compile(purpose, inputs, recording);
    executable.reached = std::move(reached);
    return executable;
  } catch (const plan::OutOfBounds& failure) {
    // A check on constants, such as the mean of an empty batch, fails while it is folded.
    rethrow_with_name(failure, weights(), reached);
  }
}

Executable& TrainingModule::prepare_or_roll_back(Optimizer* optimizer,
                                                 const std::function<Executable&()>& prepare) {
  std::vector<bool> had_memory;
  for (const KeptGradient& kept : kept_) had_memory.push_back(kept.memory.has_value());
  OptimizerState state = optimizer != nullptr ? optimizer->state() : OptimizerState();
  try {
    return prepare();
  } catch (...) {
    for (size_t i = 0; i < kept_.size(); ++i) {
      if (!had_memory[i]) kept_[i].memory.reset();
    }
    if (optimizer != nullptr) optimizer->restore(std::move(state));
    throw;
  }
}

Executable& TrainingModule::prepare_step(Optimizer& optimizer, Inputs inputs) {
  if (kHasPrivacy && optimizer.is_private()) return prepare_private_step(optimizer, inputs);
  const Purpose purpose{Purpose::Kind::step, &optimizer};
  if (Executable* known = plans().find(purpose, inputs)) return *known;
  Recording recording(inputs);
  Backward backward = record_gradients(recording, record_loss(recording, inputs));
  require(!backward.gradients.empty() || !gradient_inputs_.empty(), ErrorCode::invalid_argument,
          "the loss reaches no trainable parameter; no gradient passes detach, no_grad, an integer "
          "or a quantize operator");
  std::erase_if(backward.gradients, [&](const Gradient& of) { return !optimizer.has(of.weight); });
  for (const Gradient& gradient : backward.gradients) backward.updates[gradient.weight] = {};
  return compile_update(purpose, inputs, recording, optimizer, backward);
}

Executable& TrainingModule::compile_update(const Purpose& purpose, Inputs inputs,
                                           Recording& recording, Optimizer& optimizer,
                                           const Backward& backward) {
  return prepare_or_roll_back(&optimizer, [&]() -> Executable& {
    optimizer.record(recording, backward.gradients);
    return compile_training_call(purpose, inputs, recording, backward);
  });
}

void TrainingModule::step(Executable& executable, Optimizer& optimizer, Inputs inputs,
                          Outputs outputs) {
  if (kHasPrivacy && optimizer.is_private()) {
    batch_.fill(inputs, executor().pool());
    inputs = batch_.inputs();
  }
  run_update(executable, optimizer, inputs, outputs);
  zero_grad();
  end_training_call(executable);
}

void TrainingModule::run_update(Executable& executable, Optimizer& optimizer, Inputs inputs,
                                Outputs outputs) {
  optimizer.begin_step(executable.reached);
  run_training_call(executable, inputs, outputs);
  optimizer.end_step(executable.reached);
}

void TrainingModule::run_training_call(Executable& executable, Inputs inputs, Outputs outputs) try {
  run(executable, inputs, outputs, mix(mix(0, random.seed), random.training_calls));
} catch (const plan::OutOfBounds& failure) {
  rethrow_with_name(failure, weights(), executable.reached);
}

void TrainingModule::end_training_call(const Executable& executable) {
  ++random.training_calls;
  input_gradients_.assign(executable.results.begin(),
                          executable.results.begin() + std::ssize(gradient_inputs_));
}

std::vector<core::NamedTensor> TrainingModule::input_gradients() const {
  require(input_gradients_.size() == gradient_inputs_.size(), ErrorCode::invalid_state,
          "inputs have no gradients before the first training call");
  std::vector<core::NamedTensor> copies;
  for (size_t i = 0; i < gradient_inputs_.size(); ++i) {
    copies.push_back({signature().inputs[gradient_inputs_[i]].name, input_gradients_[i].clone()});
  }
  return copies;
}

Optimizer& TrainingModule::add_optimizer(const UpdateRule& rule) {
  return optimizers_.emplace_back(rule, weights(), plans());
}

void TrainingModule::remove_optimizer(const Optimizer& optimizer) noexcept {
  optimizers_.remove_if([&](const Optimizer& other) { return &other == &optimizer; });
}

const std::string& TrainingModule::fingerprint() {
  if (fingerprint_.empty()) fingerprint_ = train::fingerprint(method(), weights(), switches_);
  return fingerprint_;
}

runtime::MemoryUse TrainingModule::memory_use(const Executable& executable) const {
  runtime::MemoryUse use = Module::memory_use(executable);
  for (const KeptGradient& kept : kept_)
    use.gradients += kept.memory ? kept.memory->byte_size() : kept.rows.byte_size();
  for (const core::Tensor& gradient : executable.results) use.gradients += gradient.byte_size();
  if constexpr (kHasPrivacy) use.activations += batch_.byte_size();
  for (const Optimizer& optimizer : optimizers_) use.optimizer += optimizer.state_bytes();
  return use;
}

}  // namespace penlight::train
