// The gradient rules of the primitives.
#pragma once

#include "graph/graph.h"

namespace penlight::autodiff {

/// What flows to each wanted operand of the node when `dy` flows to its first result: a float in
/// the operand's shape.
graph::Values operand_gradients(const graph::Node& node, const std::vector<bool>& wanted,
                                graph::Value dy);

/// A joint rule is that for a primitive whose gradients share their work.
using JointRule = decltype(operand_gradients);

/// `dy` has what flows to each of the node's results, or nothing.
graph::Values iteration_gradients(const graph::Node& node, const std::vector<bool>& wanted,
                                  const graph::Values& dy);

/// Most rules give one operand's, which may still have the shape that the operand was broadcast to.
using Rule = graph::Value(const graph::Node& node, size_t operand, graph::Value dy);

Rule map_gradient;
Rule reduce_gradient, scan_gradient, scatter_gradient;
Rule saturate_gradient, softmax_gradient, log_softmax_gradient, normalize_gradient;

}  // namespace penlight::autodiff
