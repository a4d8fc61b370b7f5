// The losses that can be put behind a model, with PyTorch's defaults: the mean over the batch, and
// labels of -100 ignored. A label out of range fails the run.
#pragma once

#include "graph/graph.h"

namespace penlight::aten {

/// The target holds class numbers, or float32 probabilities in the shape of the scores.
graph::Value cross_entropy_loss(graph::Value scores, graph::Value target);
graph::Value nll_loss(graph::Value log_probabilities, graph::Value labels);
graph::Value mse_loss(graph::Value prediction, graph::Value target);
graph::Value l1_loss(graph::Value prediction, graph::Value target);
graph::Value bce_with_logits_loss(graph::Value scores, graph::Value target);

}  // namespace penlight::aten
