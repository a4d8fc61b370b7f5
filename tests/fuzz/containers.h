// Damage within a file's container. Sizes, offsets and checksums are then made true again, as an
// attacker would make them, so that the damage reaches what lies behind those checks.
#pragma once

#include <string>

#include "fuzz/damage.h"

namespace penlight::fuzz {

/// Within a zip archive, a safetensors file or a NumPy array; and now and then, or for any other
/// file, wherever it falls.
void damage_file(std::string& bytes, Damage& damage);

/// Within the graph of one of a .pte's XNNPACK delegates.
void damage_delegate(std::string& bytes, Damage& damage);

}  // namespace penlight::fuzz
