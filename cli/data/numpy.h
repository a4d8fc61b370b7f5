// NumPy's .npy and .npz files.
#pragma once

#include "data/column.h"

namespace penlight::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

Column read_npy(std::string name, const Bytes& bytes);
Table read_npz(const Bytes& bytes);

}  // namespace penlight::cli
