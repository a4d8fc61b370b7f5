// Discrete Fourier transforms that are short enough for the cache, in float32.
#pragma once

#include "core/selection.h"
#include "graph/graph.h"

namespace penlight::graph {

inline constexpr bool kHasFourier = is_selected("kernel.complex");

/// [2, signals, kept]: both parts of y[k] = sum over j of x[j] exp(sign 2 pi i j k / n). The parts
/// of x are [signals, n], and the second may be left out. A prime factor p of n costs n p.
Value fourier(const Values& parts, int64_t sign, int64_t kept);

/// A joint gradient rule: the transform with the other sign.
Values fourier_gradients(const Node& node, const std::vector<bool>& wanted, Value dy);

}  // namespace penlight::graph
