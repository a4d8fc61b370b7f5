// A module that also computes gradients, and updates its weights. A *kept* gradient is one that
// `forward_backward` leaves in the module for later calls, as PyTorch leaves one in `.grad`.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "runtime/module.h"
#include "train/kept_rows.h"
#include "train/loss.h"
#include "train/modes.h"
#include "train/optimizer.h"
#include "train/privacy/padded_batch.h"

namespace penlight::train {

using runtime::Executable;
using runtime::Inputs;
using runtime::Outputs;

class Examples;

struct TrainingOptions {
  LossOptions loss;
  /// Glob patterns; absent for the parameters that were exported as trainable.
  std::optional<std::vector<std::string>> trainable;
  std::vector<std::string> input_gradients;
  bool allow_non_finite = false;
  /// Glob patterns for the modules to put in each mode.
  std::vector<std::string> train;
  std::vector<std::string> eval;
};

class TrainingModule final : public runtime::Module {
 public:
  TrainingModule(const std::shared_ptr<const runtime::Model>& model,
                 const runtime::ModuleOptions& options, const TrainingOptions& training);

  Loss loss() const { return loss_.kind; }

  Executable& prepare_forward_backward(Inputs inputs, bool accumulate);
  void forward_backward(Executable& executable, Inputs inputs, Outputs outputs, bool accumulate);

  Executable& prepare_step(Optimizer& optimizer, Inputs inputs);
  void step(Executable& executable, Optimizer& optimizer, Inputs inputs, Outputs outputs);

  /// Updates the optimiser's parameters that the gradients name, or else all that have a kept one.
  /// A gradient with no data stands for the kept one.
  void update(Optimizer& optimizer, std::optional<Inputs> gradients);

  /// A private step in pieces. This one is run by `forward_backward`, accumulating: its inputs are
  /// one example, whose gradient it clips...
  Executable& prepare_example(Optimizer& optimizer, Inputs inputs);
  /// ...and this adds noise to the sum, and updates. Only such gradients may be kept.
  void update_privately(Optimizer& optimizer);

  bool has_gradient(size_t weight) const { return kept_[weight].present; }
  /// A copy, in PyTorch's order.
  core::Tensor gradient(size_t weight) const;
  /// Copies.
  std::vector<core::NamedTensor> input_gradients() const;
  void zero_grad() noexcept;
  /// Returns the norm from before.
  double clip_grad_norm(double max_norm);

  /// It lives until it is removed, or the module is destroyed.
  Optimizer& add_optimizer(const UpdateRule& rule);
  void remove_optimizer(const Optimizer& optimizer) noexcept;

  runtime::MemoryUse memory_use(const Executable& executable) const override;

  /// Tells this model, with these frozen weights, from others.
  const std::string& fingerprint();
  /// As in `SwitchedModel`.
  const std::string& switches() const { return switches_; }

 private:
  struct KeptGradient {
    /// Allocated when a plan first needs it.
    std::optional<core::Tensor> memory;
    /// In its place, for a sparse table.
    KeptRows rows;
    bool present = false;
  };

  struct Backward {
    graph::Value loss;
    /// Of the trainable weights that the loss reaches.
    std::vector<Gradient> gradients;
    /// For each weight that trains and that the model also writes, its new value.
    graph::Values updates;
  };

  TrainingModule(const SwitchedModel& switched, const runtime::ModuleOptions& options,
                 const TrainingOptions& training);

  void on_new_frozen_weights() noexcept override { fingerprint_.clear(); }
  void record_forward(runtime::Recording& recording, Inputs inputs) override;
  /// Records the outputs, of which the loss is the first.
  aten::Trace record_loss(runtime::Recording& recording, Inputs inputs);
  /// The same, with no check of the inputs.
  aten::Trace trace_loss(runtime::Recording& recording, size_t input_count);
  Backward record_gradients(runtime::Recording& recording, const aten::Trace& traced);
  void record_input_gradients(runtime::Recording& recording, std::span<const graph::Value> values);
  Executable& compile_training_call(const runtime::Purpose& purpose, Inputs inputs,
                                    runtime::Recording& recording, const Backward& backward);
  /// These two first record what becomes of the gradients.
  Executable& compile_keeping(const runtime::Purpose& purpose, Inputs inputs,
                              runtime::Recording& recording, const Backward& backward);
  Executable& compile_update(const runtime::Purpose& purpose, Inputs inputs,
                             runtime::Recording& recording, Optimizer& optimizer,
                             const Backward& backward);
  void run_update(Executable& executable, Optimizer& optimizer, Inputs inputs, Outputs outputs);
  /// Calls `prepare`. If that fails, it takes back the gradients and the optimiser's state that
  /// were allocated for it, which would count against the budget of every later call.
  Executable& prepare_or_roll_back(Optimizer* optimizer,
                                   const std::function<Executable&()>& prepare);
  Executable& prepare_update(Optimizer& optimizer);
  Executable& prepare_clipping();
  void choose_gradients(const Optimizer& optimizer, std::optional<Inputs> gradients);

  bool is_sparse(size_t weight) const {
    return aten::kHasTables && weights()[weight].table == aten::TableKind::sparse;
  }
  void record_keeping(runtime::Recording& recording, const Gradient& gradient, bool accumulate);
  /// Adds the weight to `chosen_weights_`, and its kept rows to `given_gradients_`. Throws if it
  /// has no gradient.
  void choose_kept(size_t weight);
  /// The gradients of `chosen_weights_`, in a recording whose inputs are `given_gradients_`.
  std::vector<Gradient> read_chosen(runtime::Recording& recording) const;

  /// A `not_finite` failure names the loss or the gradient at fault.
  void run_training_call(Executable& executable, Inputs inputs, Outputs outputs);
  void end_training_call(const Executable& executable);

  Executable& prepare_private_step(Optimizer& optimizer, Inputs given);
  aten::Trace record_private_loss(runtime::Recording& recording, Inputs inputs);
  /// Those of the recording, with the numbers of a batch of one (`privacy/lone_example.h`).
  graph::Values lone_outputs(const runtime::Recording& recording, const aten::Trace& traced,
                             const Examples& examples, size_t input_count);
  /// The gradients of all the optimiser's parameters, from the clipped sums of some. The last of
  /// the recording's inputs is random bits.
  std::vector<Gradient> with_noise(runtime::Recording& recording, const Optimizer& optimizer,
                                   std::span<const Gradient> sums) const;

  std::string switches_;
  LossOptions loss_;
  bool allow_non_finite_;
  std::vector<size_t> gradient_inputs_;
  /// One for each weight.
  std::vector<KeptGradient> kept_;
  /// Of the latest training call; empty before the first.
  std::vector<core::Tensor> input_gradients_;
  std::list<Optimizer> optimizers_;
  /// Of the latest private step.
  PaddedBatch batch_;
  /// Empty until it is asked for: it reads every frozen weight.
  std::string fingerprint_;
  core::Tensor max_norm_ = core::Tensor::zeros(DType::float32, {});
  std::vector<core::NamedTensor> clipping_ = {{"norm", core::Tensor::zeros(DType::float32, {})},
                                              {"factor", core::Tensor::zeros(DType::float32, {})}};
  // Of the update or the clipping at hand; members so that their memory is used again.
  std::vector<int64_t> chosen_weights_;
  std::vector<runtime::TensorView> given_gradients_;
};

}  // namespace penlight::train
