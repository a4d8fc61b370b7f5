// The optional parts of tracing that this build has.
#pragma once

#include <algorithm>

#include "core/selection.h"

namespace penlight::aten {

inline constexpr bool kHasComplex = is_selected("kernel.complex");

inline constexpr bool kHasTables =
    is_selected("embedding") || is_selected("embedding_bag") || is_selected("_embedding_bag");

/// Whether any operator may give a shape that depends on data.
inline constexpr bool kHasBounds = std::ranges::any_of(
    std::initializer_list<const char*>{"index", "nonzero", "nonzero_numpy", "argwhere", "where",
                                       "masked_select", "_unique", "_unique2", "unique_dim",
                                       "unique_consecutive", "nms", "item", "_local_scalar_dense"},
    is_selected);

}  // namespace penlight::aten
