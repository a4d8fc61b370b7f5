// A training module's steps with a private optimiser.

#include <algorithm>
#include <array>
#include <utility>

#include "aten/region.h"
#include "autodiff/autodiff.h"
#include "graph/ops.h"
#include "train/privacy/clipping.h"
#include "train/privacy/lone_example.h"
#include "train/privacy/separation.h"
#include "train/safeguards.h"
#include "train/training_module.h"

namespace penlight::train {

using namespace graph;
using runtime::Purpose;
using runtime::Recording;

namespace {

/// Throws, naming the call at fault where the trace knows it, if any of the values mixes examples.
void require_unmixed(Examples& examples, const Values& values, const aten::Trace& traced) {
  examples.follow(values);
  for (const Value value : values) {
    if (examples.of(value).kind != Dependence::Kind::mixed) continue;
    const Node& meeting = *examples.of(value).meeting;
    const auto maker =
        std::ranges::upper_bound(traced.calls, meeting.id, {}, &aten::TracedCall::end);
    fail(ErrorCode::unsupported, "a private step needs examples that do not mix, but they may in ",
         maker != traced.calls.end() ? aten::describe(*maker->call)
                                     : text("a '", meeting.definition().name, "' of the step"),
         ". If that is a batch norm, load the model with `eval` patterns that match it, or use a "
         "group norm");
  }
}

/// What a model keeps of its inputs gets no noise.
void require_no_memory_of(Examples* examples, const runtime::Weights& weights,
                          const aten::Trace& traced) {
  for (size_t i = 0; i < weights.size(); ++i) {
    const Value update = traced.updates[i];
    if (!update) continue;
    if (examples != nullptr) examples->follow({update});
    require(examples != nullptr && examples->of(update).kind == Dependence::Kind::shared,
            ErrorCode::unsupported, "a private step cannot protect '", weights[i].name(),
            "', which the model writes from its inputs; load it with `eval` patterns that match "
            "that module");
  }
}

/// Makes the outputs those of the examples that are present, and gives each example's loss. `alone`
/// are the outputs with the numbers of a lone example.
Value record_outputs(Recording& recording, const Examples& examples, const Values& alone,
                     Separation::Use use, Value present) {
  Separation separation(examples, use);
  Values& outputs = recording.computation.outputs;
  require(examples.of(outputs[0]).kind == Dependence::Kind::pooled, kInvalid,
          "a private step needs a loss that is a mean or a sum over the batch");
  const Value losses = flat(separation.by_example(alone[0]));
  for (size_t i = 0; i < outputs.size(); ++i) {
    Value& output = outputs[i];
    const bool follows_count = std::exchange(output, alone[i]) != alone[i];
    if (examples.of(output).kind == Dependence::Kind::apart) {
      const ExampleAxis along = examples.axis_of(output).value_or(ExampleAxis());
      require(along.axis < 0 && output.size(along.axis) == examples.count(), ErrorCode::unsupported,
              "in a private step, an output needs an axis of its own for the batch; '",
              recording.output_names[i], "' has shape ", output.shape());
      recording.bounded_axes.push_back({outputs.size() - i, along.axis + output.rank()});
    } else if (examples.of(output).kind == Dependence::Kind::pooled) {
      const Value parts = cast(separation.by_example(output), DType::float32);
      const Value total = sum(examples.scaled(parts, {-parts.rank()}, present), {0});
      output = cast(
          squeeze(separation.is_sum(output) && !follows_count ? total : total / sum(present), 0),
          output.dtype());
    }
  }
  const int64_t cuts = std::ssize(recording.bounded_axes);
  recording.lengths = core::Tensor::zeros(DType::int64, {cuts});
  if (cuts > 0) {
    recording.assign(recording.lengths, broadcast(cast(sum(present), DType::int64), {cuts}),
                     /*deferred=*/false);
  }
  return losses;
}

/// Every parameter gets noise, whether or not the loss reaches it.
int64_t noise_count(const Optimizer& optimizer, const runtime::Weights& weights) {
  if (optimizer.state().privacy.settings.noise_multiplier == 0) return 0;
  int64_t count = 0;
  for (const auto& [weight, state] : optimizer.state().parameters) {
    count += weights[weight].stored.size();
  }
  return count;
}

}  // namespace

std::vector<Gradient> TrainingModule::with_noise(Recording& recording, const Optimizer& optimizer,
                                                 std::span<const Gradient> sums) const {
  const PrivacySettings& settings = optimizer.state().privacy.settings;
  const double deviation = settings.noise_multiplier * settings.max_grad_norm;
  const Value noise = normal_from(recording.inputs().back());
  std::vector<Gradient> gradients;
  int64_t used = 0;
  for (const auto& [weight, state] : optimizer.state().parameters) {
    const Value parameter = recording.read(weights()[weight].stored);
    const auto found = std::ranges::find(sums, weight, &Gradient::weight);
    Value total = found != sums.end() ? found->value : full_like(parameter, 0);
    if (noise.size() > 0) {
      total = total + reshape(slice(noise, 0, used, total.size()), total.shape()) * deviation;
      used += total.size();
    }
    gradients.push_back({weight, parameter, total * (1 / settings.expected_batch_size)});
  }
  return gradients;
}

aten::Trace TrainingModule::record_private_loss(Recording& recording, Inputs inputs) {
  require(!method().joint, ErrorCode::unsupported,
          "the model holds its own backward pass, which adds up the examples; for private steps, "
          "export only its forward pass");
  require(gradient_inputs_.empty(), kInvalid,
          "a private step gives no gradients of inputs; load the model without input_gradients");
  return record_loss(recording, inputs);
}

Values TrainingModule::lone_outputs(const Recording& recording, const aten::Trace& traced,
                                    const Examples& examples, size_t input_count) {
  // The model's arithmetic on sizes must agree with that in the smallest batches, since a step such
  // as that of min(count, 32) may lie anywhere. The graph is compared with a close neighbour's.
  // Tracing chooses among formulas by size, and an export may rule sizes out, so it may take a
  // few tries to find one that has the same formulas.
  const int64_t own = examples.count();
  const int64_t least = std::max<int64_t>(signature().inputs[0].dimensions[0].minimum, 2);
  const std::array counts = {least, least + 1, own + 1, own - 1, own + 2, own - 2};
  std::vector<double> first_numbers;
  for (size_t i = 0; i < counts.size(); ++i) {
    const int64_t count = counts[i];
    if (count < 2 || count == own) continue;
    std::vector<Shape> shapes(input_count);
    std::vector<runtime::TensorView> inputs;
    for (const runtime::TensorView& input : batch_.inputs().first(input_count)) {
      Shape& shape = shapes[inputs.size()] = {input.shape.begin(), input.shape.end()};
      shape[0] = count;
      inputs.push_back({nullptr, input.dtype, shape, {}});
    }
    Recording other(inputs);
    other.needs_float32 = recording.needs_float32;
    std::vector<double> numbers;
    try {
      numbers = lone_numbers(traced, trace_loss(other, input_count), own, count);
    } catch (const Failure& failure) {
      if (failure.code() != kInvalid) throw;
      continue;
    }
    if (first_numbers.empty()) first_numbers = numbers;
    if (numbers != first_numbers) break;
    if (i < 2) continue;
    if (std::optional<Values> alone = as_for_lone_examples(examples, recording.computation.outputs,
                                                           other.computation.outputs, count)) {
      return *alone;
    }
  }
  fail(ErrorCode::unsupported,
       "the model depends on the size of its batch other than in proportion, as a mean does; so in "
       "a private step, one more example would change the gradients of all. Look for a minimum or "
       "a quotient of that size, or for a broadcast such as that of [batch, 1] against [batch]");
}

Executable& TrainingModule::prepare_private_step(Optimizer& optimizer, Inputs given) {
  const PrivacySettings& settings = optimizer.state().privacy.settings;
  batch_.shape(given, signature().inputs, settings.expected_batch_size,
               noise_count(optimizer, weights()));
  const int64_t is_empty = batch_.given_count() == 0 ? 1 : 0;
  const Purpose purpose{Purpose::Kind::private_step, &optimizer, {&is_empty, 1}};
  if (Executable* known = plans().find(purpose, batch_.inputs())) return *known;

  Recording recording(batch_.inputs());
  // Mixed precision rounds by the number of rows, so one more example would move the gradients of
  // all the others.
  recording.needs_float32 = true;
  const aten::Trace traced = record_private_loss(recording, batch_.inputs().first(given.size()));
  const Value present = recording.inputs()[given.size()];
  Examples examples({recording.inputs().begin(), recording.inputs().end() - 1});
  require_unmixed(examples, traced.first_outputs, traced);
  require_unmixed(examples, recording.computation.outputs, traced);
  require_no_memory_of(&examples, weights(), traced);
  const bool is_static = signature().inputs[0].dimensions[0].symbol.empty();
  const Values alone = is_static ? recording.computation.outputs
                                 : lone_outputs(recording, traced, examples, given.size());
  examples.follow(alone);
  const Value losses =
      record_outputs(recording, examples, alone,
                     is_static ? Separation::Use::static_output : Separation::Use::output, present);

  Values parameters;
  for (const auto& [weight, state] : optimizer.state().parameters) {
    require(!traced.updates[weight], ErrorCode::unsupported, "the model writes to '",
            weights()[weight].name(), "', so a private step cannot train it");
    parameters.push_back(recording.read(weights()[weight].stored));
  }
  const Values derived = autodiff::backpropagate({losses}, {present}, parameters);
  std::vector<Gradient> sums;
  Values pooled;
  auto next = derived.begin();
  for (const auto& [weight, state] : optimizer.state().parameters) {
    if (const Value gradient = *next++) {
      sums.push_back({weight, {}, pooled.emplace_back(cast(gradient, DType::float32))});
    }
  }
  require(!pooled.empty(), kInvalid, "the loss reaches none of the optimiser's parameters");
  require_unmixed(examples, pooled, traced);
  for (size_t i = 0; i < sums.size(); ++i) {
    require(examples.of(pooled[i]).kind != Dependence::Kind::apart, ErrorCode::unsupported, "'",
            weights()[sums[i].weight].name(),
            "' has a part for each place in the batch, so a private step cannot train it");
  }
  const Values clipped = clipped_sums(examples, pooled, {settings.max_grad_norm, present});
  for (size_t i = 0; i < sums.size(); ++i) sums[i].value = clipped[i];

  if (is_empty != 0) {
    sums.clear();
    recording.computation.guards.clear();
    for (Value& output : recording.computation.outputs) output = full_like(output, 0);
  }
  return compile_update(purpose, batch_.inputs(), recording, optimizer,
                        {.loss = recording.computation.outputs[0],
                         .gradients = with_noise(recording, optimizer, sums)});
}

Executable& TrainingModule::prepare_example(Optimizer& optimizer, Inputs inputs) {
  const Purpose purpose{Purpose::Kind::accumulation, &optimizer};
  if (Executable* known = plans().find(purpose, inputs)) return *known;
  Recording recording(inputs);
  const aten::Trace traced = record_private_loss(recording, inputs);
  require_no_memory_of(nullptr, weights(), traced);
  Backward backward = record_gradients(recording, traced);
  std::erase_if(backward.gradients, [&](const Gradient& of) { return !optimizer.has(of.weight); });
  require(!backward.gradients.empty(), kInvalid,
          "the loss reaches none of the optimiser's parameters");
  Values values;
  for (Gradient& gradient : backward.gradients) {
    require(!is_sparse(gradient.weight), ErrorCode::unsupported,
            "noise reaches every row, so export the embeddings without sparse=True");
    values.push_back((gradient = made_whole(gradient)).value);
  }
  const double max_norm = optimizer.state().privacy.settings.max_grad_norm;
  const Value factor = clipping_factor(joint_norm(values), scalar(recording.graph(), max_norm));
  for (Gradient& gradient : backward.gradients) gradient.value = gradient.value * factor;
  return compile_keeping(purpose, inputs, recording, backward);
}

void TrainingModule::update_privately(Optimizer& optimizer) {
  choose_gradients(optimizer, std::nullopt);
  const runtime::TensorView bits =
      batch_.draw_bits(noise_count(optimizer, weights()), executor().pool());
  const Purpose purpose{Purpose::Kind::update, &optimizer, chosen_weights_};
  Executable* executable = plans().find(purpose, {&bits, 1});
  if (executable == nullptr) {
    Recording recording({&bits, 1});
    executable =
        &compile_update(purpose, {&bits, 1}, recording, optimizer,
                        {.loss = scalar(recording.graph(), 0),
                         .gradients = with_noise(recording, optimizer, read_chosen(recording))});
  }
  run_update(*executable, optimizer, {&bits, 1}, {});
}

}  // namespace penlight::train
