// A selective build keeps only the operators and kernels of a list (PENLIGHT_SELECTION in CMake).
// Ask in a constant expression, so that the linker can drop the rest:
//
//     is_selected("aten.relu") ? &relu : nullptr
//     if constexpr (is_selected("kernel.convolution")) ...
#pragma once

#include <initializer_list>
#include <string_view>

namespace penlight {

/// Empty in a full build.
inline constexpr std::initializer_list<std::string_view> kSelection = {
#include "selection.inc"
};

inline constexpr bool kSelectiveBuild = kSelection.size() != 0;

/// Whether this build keeps `name`, as `penlight inspect --selection` prints it.
constexpr bool is_selected(std::string_view name) {
  for (const std::string_view selected : kSelection) {
    if (selected == name) {
      return true;
    }
  }
  return !kSelectiveBuild;
}

}  // namespace penlight
