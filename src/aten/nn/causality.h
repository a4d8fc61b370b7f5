// Finds out, from the formula of an attention mask, that no query looks far ahead.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace penlight::aten::nn {

/// A number d such that the boolean mask is false at [..., query, key] wherever key > query + d.
/// It is found if the mask compares positions, even among other conditions such as a padding's.
std::optional<int64_t> lookahead_of(graph::Value mask);

}  // namespace penlight::aten::nn
