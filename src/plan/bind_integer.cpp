#include "plan/bind_integer.h"

#include "kernels/dispatch.h"
#include "kernels/integer/integer.h"

namespace penlight::plan {

using namespace graph;
using namespace kernels;

KernelPointer bind_integer(const Task& task, int threads) {
  const Node& node = *task.node;
  const Value x = node.operands[0];
  const Value y = node.result();
  if (y.is(Primitive::integer_max_pool)) {
    return make_integer_max_pool({x.shape(), y.shape(), node.get<Sliding>().window}, threads);
  }
  const auto& [sliding, zeros, factors, zero, lowest, highest] = node.get<Rescaling>();
  const Rounding rounding{zero, lowest, highest};
  const IntegerSet& set = *kernel_set().integer;
  if (y.is(Primitive::integer_pack))
    return make_integer_pack(x.shape(), sliding.groups, zeros[0], set);
  if (y.is(Primitive::integer_convolution)) {
    const auto& [window, groups, batch_last] = sliding;
    return make_integer_convolution(
        {{x.shape(), y.shape(), window, groups}, zeros[0], rounding, is_floating(y.dtype())},
        threads, set);
  }
  const Conversion conversion = y.is(Primitive::to_levels)     ? Conversion::quantize
                                : y.is(Primitive::from_levels) ? Conversion::dequantize
                                                               : Conversion::add;
  return make_integer_conversion(conversion,
                                 {{zeros[0], zeros[1]}, {factors[0], factors[1]}, rounding},
                                 y.size(), threads, set);
}

}  // namespace penlight::plan
