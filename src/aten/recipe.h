// A recipe says how a view is made from the tensor that owns its elements. It is a chain of the
// graph's view nodes over a blank, which stands for whatever that tensor holds at the time. A
// `gather` may be a link too, for a view whose place depends on data.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace penlight::aten {

/// The empty recipe. `row_major` is whether PyTorch is known to store the owner in that order.
graph::Value blank(graph::Value contents, bool row_major = true);

/// The blank that a recipe starts from.
graph::Value blank_of(graph::Value recipe);

/// The view of an owner that holds `contents`.
graph::Value view_of(graph::Value recipe, graph::Value contents);

/// What the owner holds once `elements` are written to the view.
graph::Value written_through(graph::Value recipe, graph::Value contents, graph::Value elements);

/// Whether the owner's order in PyTorch's memory is known.
bool has_known_layout(graph::Value recipe);

/// The view's strides and offset in a row-major owner; absent if PyTorch would have made a copy.
std::optional<graph::Placement> placement_of(graph::Value recipe);

}  // namespace penlight::aten
