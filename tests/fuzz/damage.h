// Damages files in ways that get past their first checks.
#pragma once

#include <cstdint>
#include <string>

namespace penlight::fuzz {

/// With one to three bytes, integers, numerals or quoted words changed; the same on every machine.
/// A zip archive keeps its length, so that its offsets stay true.
std::string damaged(std::string bytes, uint32_t seed);

}  // namespace penlight::fuzz
