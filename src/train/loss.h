// The loss that a training module puts behind its model.
#pragma once

#include <cstdint>

#include "graph/graph.h"
#include "runtime/signature.h"

namespace penlight::train {

/// With `none`, the model's first output is the loss.
enum class Loss : uint8_t { none, cross_entropy, nll, mse, l1, bce_with_logits };

/// Adds the target to the inputs and the loss to the outputs. Throws if the model's first output
/// does not suit the loss.
runtime::Signature with_loss(runtime::Signature signature, Loss loss);

/// Throws if the target's type or shape does not suit the prediction.
graph::Value apply_loss(Loss loss, graph::Value prediction, graph::Value target);

}  // namespace penlight::train
