// Folded constants, such as transposed frozen filters, shared between plans.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "core/tensor.h"

namespace penlight::plan {

/// Maps a fingerprint of a formula to its result, for as long as some plan holds that result.
/// Large constants are known by address, so when the contents of one change, clear the cache and
/// drop the plans.
using ConstantCache = std::unordered_map<uint64_t, std::weak_ptr<const core::Tensor>>;

}  // namespace penlight::plan
