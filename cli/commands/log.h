// The file of `penlight train --log`.
#pragma once

#include "files.h"

namespace penlight::cli {

/// Keeps the whole lines up to `step`, and drops what a killed run wrote after its last checkpoint.
File open_log(const std::string& path, int64_t step);

}  // namespace penlight::cli
