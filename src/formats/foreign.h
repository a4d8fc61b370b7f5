// Files that people mistake for a model or for weights, and what to do about each.
#pragma once

#include "core/buffer.h"

namespace penlight::formats {

/// Each throws, saying what the file is and how to make one that loads.
[[noreturn]] void refuse_as_model(const Buffer& bytes);
[[noreturn]] void refuse_as_weights(const Buffer& bytes);

}  // namespace penlight::formats
