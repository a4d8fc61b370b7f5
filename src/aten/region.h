// Calls that hold bodies of their own: no-grad and autocast regions, conditionals and loops.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/program.h"

namespace penlight::aten {

inline constexpr std::string_view kGradientRegion = "higher_order.wrap_with_set_grad_enabled";
inline constexpr std::string_view kAutocastRegion = "higher_order.wrap_with_autocast";
inline constexpr std::string_view kConditional = "higher_order.cond";

inline constexpr std::string_view kScan = "higher_order.scan";
inline constexpr std::string_view kWhileLoop = "higher_order.while_loop";

constexpr bool is_loop(std::string_view target) { return target == kScan || target == kWhileLoop; }

constexpr bool is_region(std::string_view target) {
  return target == kGradientRegion || target == kAutocastRegion || target == kConditional ||
         is_loop(target);
}

struct Region {
  /// The first argument: whether gradients are recorded, or which body runs. A loop has none.
  const formats::Argument* condition = nullptr;
  /// Two for a conditional, and for a while loop, whose first is its condition; else one.
  std::vector<const formats::Body*> bodies;
  /// One for each input of a body.
  std::vector<const formats::Argument*> operands;
  /// How many of them, from the first on, are a loop's carries, and then a scan's sequences.
  size_t carries = 0;
  size_t sequences = 0;
};

/// Throws `invalid_file` unless the bodies and operands fit together.
Region region_of(const formats::Call& call);

/// "aten.add.Tensor in features.3 (model.py:41)"
std::string describe(const formats::Call& call);

}  // namespace penlight::aten
