// What a method takes and gives, found by tracing it at the shapes that it was exported with.
#pragma once

#include <string>
#include <vector>

#include "formats/program.h"

namespace penlight::runtime {

/// The symbol of an output's axis whose size depends on data. Its `size` is the most that it can
/// be.
inline constexpr const char* kCounted = "count";

struct Signature {
  std::vector<formats::Input> inputs;
  /// An axis that varies has the symbol of the input's axis that it follows, or else "dynamic".
  std::vector<formats::Input> outputs;
  /// The first call that is random or depends on the rest of the batch; empty if there is none.
  std::string training_work;
};

Signature find_signature(const formats::Method& method);

}  // namespace penlight::runtime
