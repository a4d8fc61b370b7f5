// The graph within an XNNPACK delegate, read back as ATen calls.
#pragma once

#include <span>
#include <vector>

#include "formats/pte/builder.h"
#include "formats/pte/flatbuffer.h"

namespace penlight::formats::pte::xnnpack {

class Graph {
 public:
  explicit Graph(const Buffer& blob);

  size_t output_count() const;

  /// Adds the graph's calls and weights. Inputs and outputs are in the order of the delegate's
  /// arguments. Throws `unsupported` for a graph that is not in float32 or int8.
  std::vector<Variable> read(std::span<const Variable> inputs, Builder& builder) const;

 private:
  Table graph_;
  /// Where older files keep the weights.
  Buffer constants_;
};

}  // namespace penlight::formats::pte::xnnpack
