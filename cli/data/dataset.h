// Telling what kind of data a path holds.
#pragma once

#include <optional>

#include "data/column.h"
#include "data/options.h"

namespace penlight::cli {

enum class Split : uint8_t { train, test };

/// Reads a file or a folder. `split` chooses in a folder that holds both.
Table read_table(const std::string& path, Split split, const DataOptions& options);

/// The test split of a folder that holds both.
std::optional<Table> read_test_split(const std::string& path, const DataOptions& options);

}  // namespace penlight::cli
