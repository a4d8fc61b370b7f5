// The loss that a training module puts behind its model.
#pragma once

#include <cstdint>

#include "graph/graph.h"
#include "runtime/signature.h"

namespace penlight::train {

/// With `none`, the model's first output is the loss.
enum class Loss : uint8_t { none, cross_entropy, nll, mse, l1, bce_with_logits };

/// The options have their names and meanings in torch.nn.functional.
struct LossOptions {
  Loss kind = Loss::none;
  /// Both are float32 vectors, and empty if they were not given.
  core::Tensor weight = {};
  core::Tensor pos_weight = {};
  double label_smoothing = 0;
  std::optional<int64_t> ignore_index = {};
};

/// Adds the target to the inputs and the loss to the outputs. Throws if the model's first output
/// does not suit the loss, or the loss does not take an option.
runtime::Signature with_loss(runtime::Signature signature, const LossOptions& options);

/// Throws if the target's type or shape does not suit the prediction.
graph::Value apply_loss(const LossOptions& options, graph::Value prediction, graph::Value target);

}  // namespace penlight::train
