// What a selective build keeps.
#pragma once

#include <string_view>

#ifndef PENLIGHT_OPERATORS
#define PENLIGHT_OPERATORS ""
#endif

namespace penlight {

/// The operators as `penlight inspect` lists them, separated by commas; empty keeps them all.
inline constexpr std::string_view kSelectedOperators = PENLIGHT_OPERATORS;

}  // namespace penlight
