// What a file of weights holds, whatever the format.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace penlight::formats {

struct TensorFile {
  /// In the order of the file, each name once. They may lie in a mapping, so never write to them.
  std::vector<core::NamedTensor> tensors;
  std::map<std::string, std::string> metadata;
};

}  // namespace penlight::formats
