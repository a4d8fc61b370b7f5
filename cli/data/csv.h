// CSV files: numeric features and a label column.
#pragma once

#include "data/column.h"
#include "data/options.h"

namespace penlight::cli {

Table read_csv(const Bytes& bytes, const DataOptions& options);

}  // namespace penlight::cli
