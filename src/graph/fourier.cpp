#include "graph/fourier.h"

#include "graph/checks.h"
#include "graph/views.h"

namespace penlight::graph {

Value fourier(const Values& parts, int64_t sign, int64_t kept) {
  const Value real = parts.at(0);
  for (const Value part : parts) expect_float32(part, {real.size(0), real.size(1)}, "a signal");
  expect(kept <= real.size(1), "a transform of ", real.size(1), " points has no ", kept,
         " results");
  return real.graph().add(Primitive::fourier, parts, Scalar{.integer = sign},
                          {{DType::float32, {2, real.size(0), kept}}});
}

Values fourier_gradients(const Node& node, const std::vector<bool>& /*wanted*/, Value dy) {
  const int64_t n = node.operands[0].size(1);
  const auto part = [](Value z, int64_t i) { return squeeze(slice(z, 0, i, 1), 0); };
  const Value dx = fourier({pad(part(dy, 0), 1, n, 0), pad(part(dy, 1), 1, n, 0)},
                           -node.get<Scalar>().integer, n);
  return {part(dx, 0), part(dx, 1)};
}

}  // namespace penlight::graph
