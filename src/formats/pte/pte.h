// .pte: a program exported by ExecuTorch, forward-only or with its own backward pass.
#pragma once

#include <vector>

#include "core/buffer.h"
#include "formats/program.h"

namespace penlight::formats {

bool is_pte(const Buffer& bytes);

/// A weight with an `external_key` has no memory behind its value: the caller must replace it.
std::vector<Method> read_pte(const Buffer& bytes);

}  // namespace penlight::formats
