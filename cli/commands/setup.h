// From options to modules, optimisers and batches.
#pragma once

#include "commands/commands.h"
#include "data/batches.h"
#include "data/dataset.h"
#include "json.h"
#include "penlight.hpp"

namespace penlight::cli {

Model load_model(const Options& options);
Module make_module(const Model& model, const Options& options);
/// A module that is only asked for its inputs, outputs and weights.
Module outline(const Model& model, const Options& options);

/// --loss if it is given; none if the model's first output is one number; or else the loss named
/// `otherwise`, or cross-entropy.
Loss choose_loss(const Model& model, const Options& options, const std::string& otherwise = "");

/// Without `trains`, it only evaluates, and its weights stay mapped.
TrainingModule make_training_module(const Model& model, const Options& options, Loss loss,
                                    bool trains = true);

/// Whether any choice of --trainable would leave something to train.
bool can_train(const Module& module);
Optimizer make_optimizer(const TrainingModule& module, const Options& options);
/// Makes it private if the options ask for that.
void apply_privacy(Optimizer& optimizer, const Options& options, int64_t batch_size,
                   int64_t samples);
bool has_loss_options(const Options& options);

struct BatchSize {
  int64_t size = 0;
  /// Whether the export takes no other.
  bool fixed = false;
};

BatchSize choose_batch_size(const Module& module, const Options& options);

/// The user's options, with what the readers need to know of the model and of its training.
DataOptions data_options(const Module& module, Loss loss, const Options& options,
                         DataRecord recorded, bool adds_classes);

/// Checks all labels now, so that a wrong one cannot end a run half way.
Batches make_batches(const std::string& path, const Table& table, const Module& module, Loss loss,
                     const DataOptions& options);

/// So that the user can check the order of features and classes.
void print_names(const DataRecord& record);
Json with_names(Json json, const DataRecord& record);

/// Inputs of the exported shapes, or with --batch-size: integers at 0, booleans true, floats
/// random.
class ExampleInputs {
 public:
  ExampleInputs(const Module& module, const Options& options);

  const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  std::vector<std::vector<char>> buffers_;
  std::vector<Tensor> tensors_;
};

/// Fails unless each file that the options ask for can be written, and is no input or other output.
void check_outputs(const Options& options, bool out_is_weights = false);

}  // namespace penlight::cli
