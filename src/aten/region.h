// Calls that hold bodies of their own: no-grad and autocast regions, and conditionals.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/program.h"

namespace penlight::aten {

inline constexpr std::string_view kGradientRegion = "higher_order.wrap_with_set_grad_enabled";
inline constexpr std::string_view kAutocastRegion = "higher_order.wrap_with_autocast";
inline constexpr std::string_view kConditional = "higher_order.cond";

constexpr bool is_region(std::string_view target) {
  return target == kGradientRegion || target == kAutocastRegion || target == kConditional;
}

struct Region {
  /// The first argument: whether gradients are recorded, or which body runs.
  const formats::Argument* condition = nullptr;
  /// Two for a conditional, else one.
  std::vector<const formats::Body*> bodies;
  /// One for each input of a body.
  std::vector<const formats::Argument*> operands;
};

/// Throws `invalid_file` unless the bodies and operands fit together.
Region region_of(const formats::Call& call);

/// "aten.add.Tensor in features.3 (model.py:41)"
std::string describe(const formats::Call& call);

}  // namespace penlight::aten
