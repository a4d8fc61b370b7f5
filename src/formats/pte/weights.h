// Finds which of a plan's tensors are weights, and what each is for.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/pte/builder.h"
#include "formats/pte/plan.h"

namespace penlight::formats::pte {

/// Gives each view of a constant the address of that constant, as views in an arena have.
void place_constant_views(Plan& plan);

/// Adds the plan's weights to a method that has none yet, and returns the value that each one is.
/// The plan's last outputs are the parameters that train, and these are their names.
std::vector<size_t> add_weights(const Plan& plan, std::span<const std::string> trained,
                                Builder& builder);

}  // namespace penlight::formats::pte
