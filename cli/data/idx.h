// IDX files, as MNIST ships.
#pragma once

#include <optional>

#include "data/column.h"

namespace penlight::cli {

/// The images, and the labels if there are any, of the files in `folder` whose names start with
/// `prefix`, such as "train". Nothing if there are no such images.
std::optional<Table> read_idx_folder(const std::string& folder, std::string_view prefix);

}  // namespace penlight::cli
