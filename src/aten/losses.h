// The losses that can be put behind a model: means, as in PyTorch. A label out of range fails the
// run. Any weight may be absent.
#pragma once

#include "graph/graph.h"

namespace penlight::aten {

/// The target holds class numbers, or float32 probabilities in the shape of the scores.
graph::Value cross_entropy_loss(graph::Value scores, graph::Value target, graph::Value weight,
                                int64_t ignored, double smoothing);
graph::Value nll_loss(graph::Value log_probabilities, graph::Value labels, graph::Value weight,
                      int64_t ignored);
graph::Value mse_loss(graph::Value prediction, graph::Value target);
graph::Value l1_loss(graph::Value prediction, graph::Value target);
graph::Value bce_with_logits_loss(graph::Value scores, graph::Value target, graph::Value weight,
                                  graph::Value positive_weight);

}  // namespace penlight::aten
