#include "runtime/module.h"

#include <algorithm>

#include "aten/selection.h"
#include "aten/survey.h"
#include "graph/sources.h"
#include "graph/views.h"
#include "passes/recognition.h"
#include "runtime/inputs.h"

namespace penlight::runtime {
namespace {

using formats::Method;

int thread_count(int requested) {
  require(requested >= 0 && requested <= kMaxThreads, ErrorCode::invalid_argument, "threads is ",
          requested, "; it must be from 1 to ", kMaxThreads);
  return requested == 0 ? default_thread_count() : requested;
}

std::vector<bool> padded(std::vector<bool> flags, size_t size) {
  flags.resize(size);
  return flags;
}

/// In PyTorch's order.
graph::Value value_of(const Weight& weight, Recording& recording) {
  if (!weight.changes) return graph::constant(recording.graph(), weight.stored);
  return graph::permute(recording.read(weight.stored), inverse_order(weight.order));
}

void record_lengths(Recording& recording, const aten::Trace& traced) {
  graph::Values lengths;
  for (const auto [output, axis] : traced.bounded_axes) {
    recording.bounded_axes.push_back({traced.outputs.size() - output, axis});
    lengths.push_back(graph::reshape(traced.lengths[lengths.size()], {1}));
  }
  recording.lengths = core::Tensor::zeros(DType::int64, {std::ssize(lengths)});
  recording.assign(recording.lengths, graph::concatenate(lengths, 0), /*deferred=*/false);
}

/// The live weight that a weight of another method stands for; null for a constant of its own.
const Weight* counterpart(const Weights& weights, const formats::Weight& other) {
  const bool is_constant = other.role == formats::Weight::Role::constant;
  for (const std::string& name : other.names) {
    const std::optional<size_t> index = weights.find(name);
    if (!index || (is_constant && !weights[*index].changes)) continue;
    require(weights[*index].definition->value.shape() == other.value.shape(),
            ErrorCode::invalid_file, "'", name, "' has two shapes in the file's methods");
    return &weights[*index];
  }
  return nullptr;
}

}  // namespace

Module::Module(std::shared_ptr<const Model> model, const ModuleOptions& options,
               std::vector<bool> trainable)
    : random{options.seed},
      model_(std::move(model)),
      method_(model_->method(options.method)),
      signature_(model_->survey(method_).signature),
      weights_(method_, padded(std::move(trainable), method_.weights.size()),
               model_->survey(method_).written),
      memory_budget_(options.memory_budget),
      has_chosen_threads_(options.threads != 0),
      has_chosen_precision_(options.precision.has_value()),
      executor_(thread_count(options.threads), options.precision.value_or(Precision::float32)) {
  const Method* eval_method = model_->find_eval_method(method_);
  if (eval_method == nullptr) return;
  aten::require_supported(*eval_method);
  require(eval_method->inputs.size() == method_.inputs.size(), ErrorCode::invalid_file,
          "the eval graph takes other inputs than the training graph");
}

Executable& Module::prepare_forward(Inputs inputs) {
  const Purpose purpose{Purpose::Kind::forward};
  if (Executable* known = plans_.find(purpose, inputs)) return *known;
  Recording recording(inputs);
  record_forward(recording, inputs);
  return compile(purpose, inputs, recording);
}

Executable& Module::prepare_execute(std::string_view name, Inputs inputs) {
  const Method& other = model_->method(name);
  if (&other == &method_) return prepare_forward(inputs);
  const int64_t index = &other - program().methods.data();
  const Purpose purpose{Purpose::Kind::other_method, nullptr, {&index, 1}};
  if (Executable* known = plans_.find(purpose, inputs)) return *known;
  require(method_.from_penlight && other.from_penlight, ErrorCode::unsupported, "the method '",
          name,
          "' has weights of its own, so load the file with that method. Methods share their "
          "weights only in a file from penlight.export");
  Recording recording(inputs);
  record_evaluation(recording, other, inputs);
  return compile(purpose, inputs, recording);
}

void Module::forward(Executable& executable, Inputs inputs, Outputs outputs) {
  // An odd factor sets the keys of nearby seeds far apart.
  run(executable, inputs, outputs, ~(random.seed * 0x9E3779B97F4A7C15 + random.forward_calls));
  if (executable.is_random) ++random.forward_calls;
}

void Module::record_forward(Recording& recording, Inputs inputs) {
  record_evaluation(recording, method_, inputs);
}

void Module::record_evaluation(Recording& recording, const Method& method, Inputs inputs) {
  const Method* eval_method = model_->find_eval_method(method);
  check_inputs(evaluated(method, eval_method), inputs);
  const Method& source = eval_method != nullptr ? *eval_method : method;
  // `penlight.export` traces every method but forward in eval mode.
  const bool is_eval_graph = source.from_penlight ? source.name != "forward" : &source != &method;
  const aten::Trace traced =
      trace(recording, source, is_eval_graph ? aten::Mode::as_exported : aten::Mode::evaluation,
            /*trains=*/false);
  require(traced.training_work.empty() || is_eval_graph, ErrorCode::unsupported,
          "forward cannot switch this model to eval mode: ", traced.training_work,
          " is random or depends on the rest of the batch. Export it with penlight.export, which "
          "adds an eval graph, or in eval mode");
  for (size_t i = 0; i < traced.outputs.size(); ++i) {
    recording.add_output(source.output_names.at(i), traced.outputs[i]);
  }
}

aten::Trace Module::trace_for_training(Recording& recording) {
  return trace(recording, method_, aten::Mode::as_exported, /*trains=*/true);
}

aten::Trace Module::trace(Recording& recording, const Method& source, aten::Mode mode,
                          bool trains) {
  recording.graph().cancellation = executor_.cancellation;
  aten::TraceRequest request{
      .inputs = recording.inputs(), .random_key = recording.read(random_key_), .mode = mode};
  const Precision precision = executor_.precision_of(recording);
  request.finish_loop = [&](graph::Values& results, graph::Values& guards) {
    passes::recognize_primitives({&results, &guards}, executor_.optimizes(), precision);
  };
  request.inputs.resize(source.inputs.size());
  std::vector<const Weight*> live;
  for (const formats::Weight& weight : source.weights) {
    live.push_back(&source != &method_ ? counterpart(weights_, weight) : &weights_[live.size()]);
    request.weights.push_back(live.back() != nullptr
                                  ? value_of(*live.back(), recording)
                                  : graph::constant(recording.graph(), weight.value));
  }

  aten::Trace traced = aten::trace(recording.graph(), source, request);
  passes::recognize_primitives(
      {&traced.outputs, &traced.updates, &traced.gradients, &traced.guards, &traced.lengths},
      executor_.optimizes(), precision);
  if (aten::kHasBounds && !traced.lengths.empty()) record_lengths(recording, traced);
  recording.is_random = traced.is_random;
  for (const graph::Value guard : traced.guards) recording.add_guard(guard);
  for (size_t i = 0; i < live.size(); ++i) {
    if (!traced.updates[i]) continue;
    require(live[i] != nullptr && live[i]->changes, ErrorCode::unsupported, "the method '",
            source.name, "' writes to a weight that '", method_.name, "' leaves alone");
    traced.updates[i] = graph::permute(traced.updates[i], live[i]->order);
    if (!live[i]->trainable || !trains) {
      recording.assign(live[i]->stored, traced.updates[i]);
    }
  }
  return traced;
}

Executable& Module::compile(const Purpose& purpose, Inputs inputs, Recording& recording) {
  // A loss must be the same with and without its gradients. A token that is generated must not
  // depend on those that were read with it.
  const bool keeps_outliers = purpose.kind != Purpose::Kind::other_method;
  const bool is_lean = has_lean_steps && purpose.takes_gradients();
  // Compiling takes memory too, so where that is short it gets the arena's.
  if (memory_budget_ != 0 || has_lean_steps) executor_.release_arena();
  if (memory_budget_ == 0) {
    return plans_.add(purpose, inputs,
                      executor_.compile(recording, SIZE_MAX, keeps_outliers, is_lean));
  }

  uint64_t fixed = memory_use({.results = recording.results}).total() - executor_.folded_bytes() -
                   plans_.own_bytes();
  for (const graph::Value output : recording.computation.outputs) {
    fixed += byte_count(output.dtype(), output.shape());
  }
  const uint64_t left = memory_budget_ - std::min(fixed, memory_budget_);
  Executable executable =
      executor_.compile(recording, static_cast<size_t>(std::min<uint64_t>(left, SIZE_MAX - 1)),
                        keeps_outliers, /*is_lean=*/false);
  const uint64_t needed = fixed + executable.plan.total_bytes();
  require(needed <= memory_budget_, ErrorCode::out_of_memory, "the memory budget is ",
          memory_budget_, " bytes; this call needs at least ", needed);
  Executable& added = plans_.add(purpose, inputs, std::move(executable));
  plans_.shrink_until(
      [&](const Executable& kept) { return memory_use(kept).total() <= memory_budget_; });
  return added;
}

void Module::run(Executable& executable, Inputs inputs, Outputs outputs, uint64_t random_key) {
  random_key_.elements<uint64_t>()[0] = random_key;
  executor_.run(executable, inputs, outputs);
}

void Module::replace_weights(Replacements replacements) noexcept {
  ++replacements_;
  if (!weights_.replace(std::move(replacements))) return;
  plans_.clear();
  executor_.forget_constants();
  on_new_frozen_weights();
}

void Module::replace_threads(std::unique_ptr<ThreadPool> pool) noexcept {
  plans_.clear();
  executor_.forget_constants();
  executor_.replace_pool(std::move(pool));
}

void Module::replace_precision(Precision precision) noexcept {
  if (precision == executor_.precision()) return;
  plans_.clear();
  executor_.forget_constants();
  executor_.set_precision(precision);
}

MemoryUse Module::memory_use(const Executable& executable) const {
  MemoryUse use{.weights = executor_.folded_bytes(),
                .activations = executable.plan.arena_bytes + plans_.own_bytes()};
  for (const Weight& weight : weights_) {
    (weight.is_mapped() ? use.mapped : use.weights) += weight.stored.byte_size();
  }
  for (const plan::Output& output : executable.plan.outputs) {
    use.activations += byte_count(output.type.dtype, output.type.shape);
  }
  return use;
}

}  // namespace penlight::runtime
