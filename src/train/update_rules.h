// One parameter's update, with the arithmetic of torch.optim.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "graph/graph.h"
#include "train/settings.h"

namespace penlight::train {

/// The numbers of one update. They are an input of the plan, so a new rate compiles nothing.
using Coefficients = std::array<float, 8>;

/// `steps` counts the updates that the parameter's state has had so far.
Coefficients coefficients_of(Algorithm algorithm, const Settings& settings, int64_t steps);

/// PyTorch's names for the tensors that the rule keeps for each parameter; they start at zero.
std::span<const char* const> state_names(Algorithm algorithm, const Settings& settings);

/// The parameter's new value. `state` has a value for each of those names, and gets the new ones.
graph::Value updated(Algorithm algorithm, const Settings& settings, graph::Value coefficients,
                     graph::Value parameter, graph::Value gradient, graph::Values& state);

}  // namespace penlight::train
