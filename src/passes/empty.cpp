#include "passes/empty.h"

#include <algorithm>

namespace penlight::passes {

using namespace graph;

std::optional<double> uniform_result(const Node& node) {
  if (node.result().size() == 0) return 0;
  if (std::ranges::none_of(node.operands, [](Value operand) { return operand.size() == 0; })) {
    return std::nullopt;
  }
  switch (node.primitive) {
    case Primitive::concatenate:
    case Primitive::scatter:
      return std::nullopt;
    case Primitive::reduce:
      return node.get<Reduction>() == Reduction::product ? 1 : 0;
    default:
      return 0;
  }
}

}  // namespace penlight::passes
