// What a training module does with the gradients that it keeps between calls.

#include <algorithm>
#include <cstring>

#include "graph/ops.h"
#include "train/safeguards.h"
#include "train/training_module.h"

namespace penlight::train {

using namespace graph;
using runtime::Purpose;
using runtime::Recording;

namespace {

[[noreturn]] void refuse_absent(const runtime::Weight& weight) {
  fail(ErrorCode::invalid_state, "'", weight.name(), "' has no gradient: ",
       weight.trainable ? "call forward_backward first; step keeps none" : "it is not trainable");
}

void check_given(const runtime::TensorView& gradient, const runtime::Weight& weight) {
  const Shape& shape = weight.definition->value.shape();
  require(std::ranges::equal(gradient.shape, shape), kInvalid, "the gradient of '", gradient.name,
          "' has shape ", gradient.shape, "; the parameter has ", shape);
  require(is_floating(gradient.dtype), kInvalid, "the gradient of '", gradient.name, "' is ",
          dtype_name(gradient.dtype), "; the parameter is float32");
}

}  // namespace

Executable& TrainingModule::prepare_forward_backward(Inputs inputs, bool accumulate) {
  const Purpose purpose{accumulate ? Purpose::Kind::accumulation : Purpose::Kind::gradients};
  if (Executable* known = plans().find(purpose, inputs)) return *known;
  Recording recording(inputs);
  return compile_keeping(purpose, inputs, recording,
                         record_gradients(recording, record_loss(recording, inputs)));
}

Executable& TrainingModule::compile_keeping(const Purpose& purpose, Inputs inputs,
                                            Recording& recording, const Backward& backward) {
  return prepare_or_roll_back(nullptr, [&]() -> Executable& {
    for (const Gradient& gradient : backward.gradients) {
      record_keeping(recording, gradient, purpose.kind == Purpose::Kind::accumulation);
    }
    return compile_training_call(purpose, inputs, recording, backward);
  });
}

void TrainingModule::record_keeping(Recording& recording, const Gradient& gradient,
                                    bool accumulate) {
  if (is_sparse(gradient.weight)) {
    require(gradient.is_by_rows(), ErrorCode::internal, "a sparse table has a whole gradient");
    for (const Value part : {gradient.rows, gradient.value}) {
      recording.results.push_back(core::Tensor::uninitialized(part.dtype(), part.shape()));
      recording.assign(recording.results.back(), part, /*deferred=*/false);
    }
    return;
  }
  const Value whole = made_whole(gradient).value;
  std::optional<core::Tensor>& memory = kept_[gradient.weight].memory;
  if (!memory) memory = core::Tensor::uninitialized(DType::float32, whole.shape());
  recording.assign(*memory, accumulate ? recording.read(*memory) + whole : whole,
                   /*deferred=*/accumulate);
}

void TrainingModule::forward_backward(Executable& executable, Inputs inputs, Outputs outputs,
                                      bool accumulate) {
  if (!accumulate) zero_grad();
  const core::Tensor* const first_rows = executable.results.data() + gradient_inputs_.size();
  const core::Tensor* rows = first_rows;
  for (const size_t weight : executable.reached) {
    KeptGradient& kept = kept_[weight];
    if (is_sparse(weight)) {
      kept.rows.reserve_for(rows[1]);
      rows += 2;
    } else if (accumulate && !kept.present && kept.memory) {
      std::memset(kept.memory->data(), 0, kept.memory->byte_size());
    }
  }
  run_training_call(executable, inputs, outputs);
  rows = first_rows;
  for (const size_t weight : executable.reached) {
    kept_[weight].present = true;
    if (!is_sparse(weight)) continue;
    kept_[weight].rows.append(rows[0], rows[1]);
    rows += 2;
  }
  end_training_call(executable);
}

core::Tensor TrainingModule::gradient(size_t weight) const {
  const auto& [memory, rows, present] = kept_[weight];
  if (!present) refuse_absent(weights()[weight]);
  return memory ? weights()[weight].exported(*memory)
                : rows.whole(weights()[weight].stored.shape());
}

void TrainingModule::zero_grad() noexcept {
  for (KeptGradient& gradient : kept_) {
    gradient.present = false;
    gradient.rows.clear();
  }
}

void TrainingModule::choose_kept(size_t weight) {
  if (!has_gradient(weight)) refuse_absent(weights()[weight]);
  chosen_weights_.push_back(static_cast<int64_t>(weight));
  if (!is_sparse(weight)) return;
  const KeptRows& kept = kept_[weight].rows;
  given_gradients_.insert(given_gradients_.end(), {kept.rows(), kept.values()});
}

std::vector<Gradient> TrainingModule::read_chosen(Recording& recording) const {
  std::vector<Gradient> gradients;
  std::vector<bool> seen(weights().size());
  auto next_given = recording.inputs().begin();
  for (const int64_t choice : chosen_weights_) {
    const auto index = static_cast<size_t>(choice < 0 ? ~choice : choice);
    const runtime::Weight& weight = weights()[index];
    require(!seen[index], kInvalid, "there are two gradients for '", weight.name(), "'");
    seen[index] = true;
    Gradient& gradient = gradients.emplace_back(Gradient{index, recording.read(weight.stored), {}});
    if (choice < 0) {
      gradient.value = permute(cast(*next_given++, DType::float32), weight.order);
    } else if (const std::optional<core::Tensor>& memory = kept_[index].memory) {
      gradient.value = recording.read(*memory);
    } else {
      gradient.rows = *next_given++;
      gradient.value = *next_given++;
    }
  }
  return gradients;
}

/// Sets `chosen_weights_` to the weights to update: as they are if their gradient is kept, and
/// complemented if it is the next in `given_gradients_`.
void TrainingModule::choose_gradients(const Optimizer& optimizer, std::optional<Inputs> gradients) {
  chosen_weights_.clear();
  given_gradients_.clear();
  for (size_t weight = 0; !gradients && weight < kept_.size(); ++weight) {
    if (has_gradient(weight) && optimizer.has(weight)) choose_kept(weight);
  }
  for (const runtime::TensorView& gradient : gradients.value_or(Inputs())) {
    const size_t weight = weights().index_of(gradient.name);
    if (!optimizer.has(weight)) continue;
    if (gradient.data == nullptr) {
      choose_kept(weight);
      continue;
    }
    check_given(gradient, weights()[weight]);
    given_gradients_.push_back(gradient);
    chosen_weights_.push_back(~static_cast<int64_t>(weight));
  }
}

Executable& TrainingModule::prepare_update(Optimizer& optimizer) {
  const Purpose purpose{Purpose::Kind::update, &optimizer, chosen_weights_};
  if (Executable* known = plans().find(purpose, given_gradients_)) return *known;
  Recording recording(given_gradients_);
  return compile_update(
      purpose, given_gradients_, recording, optimizer,
      {.loss = scalar(recording.graph(), 0), .gradients = read_chosen(recording)});
}

void TrainingModule::update(Optimizer& optimizer, std::optional<Inputs> gradients) {
  require(!optimizer.is_private(), ErrorCode::invalid_state,
          "a private optimiser clips each example's gradient, so it takes no finished ones; call "
          "the module's step with it");
  choose_gradients(optimizer, gradients);
  if (!chosen_weights_.empty())
    run_update(prepare_update(optimizer), optimizer, given_gradients_, {});
}

/// It gives the norm and the factor, and scales the gradients that are whole.
Executable& TrainingModule::prepare_clipping() {
  const Purpose purpose{Purpose::Kind::clipping, nullptr, chosen_weights_};
  if (Executable* known = plans().find(purpose, given_gradients_)) return *known;
  Recording recording(given_gradients_);
  const std::vector<Gradient> gradients = read_chosen(recording);
  Values values;
  for (const Gradient& gradient : gradients) {
    values.push_back(gradient.is_by_rows() ? coalesced(gradient).value : gradient.value);
  }
  const Value norm = joint_norm(values);
  const Value factor = clipping_factor(norm, recording.read(max_norm_));
  for (const Gradient& gradient : gradients) {
    const std::optional<core::Tensor>& memory = kept_[gradient.weight].memory;
    if (memory) recording.assign(*memory, gradient.value * factor);
  }
  recording.add_output("norm", norm);
  recording.add_output("factor", factor);
  return compile(purpose, given_gradients_, recording);
}

double TrainingModule::clip_grad_norm(double max_norm) {
  require(max_norm >= 0, kInvalid, "max_norm is ", max_norm, "; it must not be negative");
  chosen_weights_.clear();
  given_gradients_.clear();
  for (size_t weight = 0; weight < kept_.size(); ++weight) {
    if (has_gradient(weight)) choose_kept(weight);
  }
  if (chosen_weights_.empty()) return 0;
  max_norm_.elements<float>()[0] = static_cast<float>(std::min(max_norm, 3e38));
  executor().run(prepare_clipping(), given_gradients_, clipping_);
  if constexpr (aten::kHasTables) {
    for (KeptGradient& kept : kept_) kept.rows.scale(clipping_[1].tensor.elements<float>()[0]);
  }
  return clipping_[0].tensor.elements<float>()[0];
}

}  // namespace penlight::train
