#include "aten/bounded/padding.h"

#include <algorithm>

#include "aten/formulas.h"

namespace penlight::aten {
namespace {

Value length_along(const Values& lengths, int64_t axis) {
  return lengths.empty() ? Value() : lengths[wrap_axis(axis, std::ssize(lengths))];
}

/// The lowest or the highest number of x's type; for a sort, NaN is the highest float.
Value extreme_like(Value x, bool highest, bool sorts = false) {
  if (is_floating(x.dtype()))
    return scalar(x.graph(), !highest ? -kInfinity : sorts ? NAN : kInfinity, x.dtype());
  const bool has_sign = x.dtype() != DType::boolean && x.dtype() != DType::uint8;
  const int64_t most = INT64_MAX >> (64 - 8 * element_size(x.dtype()) - (has_sign ? 0 : 1));
  return integer(x.graph(), highest ? most : has_sign ? -most - 1 : 0, x.dtype());
}

Value neutral_like(Value x, Reduction reduction) {
  if (reduction == Reduction::maximum || reduction == Reduction::minimum) {
    return extreme_like(x, reduction == Reduction::minimum);
  }
  return scalar(x.graph(), reduction == Reduction::product ? 1 : 0, x.dtype());
}

/// An operand that a map or a broadcast repeats along a bounded axis would sum the gradients of
/// the padding.
Value gated(const Bounded& x, const Shape& shape, const Values& lengths) {
  if (!is_floating(x.value.dtype()) || uniform_value(x.value)) return x.value;
  Bounded repeated = {broadcast(x.value, shape), lengths};
  bool repeats = false;
  for (int64_t axis = -1; axis >= -std::ssize(lengths); --axis) {
    repeats |=
        length_along(lengths, axis) && (axis < -x.value.rank() || !length_along(x.lengths, axis));
  }
  return repeats ? with_padding(repeated, stop_gradient(repeated.value)) : x.value;
}

bool is_bounded_only_along(const Bounded& x, int64_t axis) {
  const auto count = std::ssize(x.lengths) - std::ranges::count(x.lengths, Value());
  return count == 0 || (count == 1 && axis >= 0 && x.lengths[axis]);
}

}  // namespace

void refuse_bounded_if(bool condition, const char* use) {
  refuse_if(condition, use, " a size that depends on data");
}

Value with_padding(const Bounded& x, Value fill, int64_t axis) {
  Value counts;
  for (int64_t i = 0; i < std::ssize(x.lengths); ++i) {
    if (!x.lengths[i] || (axis >= 0 && i != axis)) continue;
    const Value own = along(iota(fill.graph(), x.value.size(i)) < x.lengths[i], x.value, i);
    counts = counts ? logical_and(counts, own) : own;
  }
  return counts ? where(counts, x.value, fill) : x.value;
}

Values harmless_operands(const Node& node, const std::vector<Bounded>& operands,
                         const Values& lengths) {
  const auto padded = [&](size_t index, double fill) {
    return with_padding(operands[index], scalar(*node.graph, fill, operands[index].value.dtype()));
  };
  Values x;
  for (size_t i = 0; i < operands.size(); ++i) x.push_back(padded(i, 0));
  const Bounded& first = operands[0];
  const auto* along_axis = std::get_if<AlongAxis>(&node.attribute);

  switch (node.primitive) {
    case Primitive::map:
    case Primitive::broadcast:
    case Primitive::permute:
    case Primitive::stop_gradient:
    case Primitive::saturate:
    case Primitive::quantize:
    case Primitive::dequantize:
      for (size_t i = 0; i < x.size(); ++i) {
        const bool may_repeat =
            node.primitive == Primitive::map || node.primitive == Primitive::broadcast;
        x[i] = may_repeat ? gated(operands[i], node.result().shape(), lengths) : operands[i].value;
      }
      break;
    case Primitive::reduce:
      x[0] = with_padding(first, neutral_like(x[0], node.get<Reduction>()));
      break;
    case Primitive::scan:
      x[0] = with_padding(first, neutral_like(x[0], along_axis->reduction));
      break;
    case Primitive::softmax:
    case Primitive::log_softmax:
      x[0] = with_padding({x[0], first.lengths}, extreme_like(x[0], false), along_axis->axis);
      break;
    case Primitive::argsort:
      // The sort is stable, so padding follows even the elements that equal it.
      x[0] = with_padding(first, extreme_like(x[0], !along_axis->descending, /*sorts=*/true));
      break;
    case Primitive::gather:
    case Primitive::scatter:
      x[1] = padded(1, -1);
      if (node.primitive == Primitive::gather && is_bounded_only_along(first, along_axis->axis))
        x[0] = first.value;
      break;
    case Primitive::pad:
      refuse_bounded_if(static_cast<bool>(length_along(first.lengths, node.get<Range>().axis)) ||
                            static_cast<bool>(length_along(lengths, node.get<Range>().axis)),
                        "padding");
      break;
    case Primitive::normalize:
      for (int64_t axis = 0; axis < std::ssize(lengths); ++axis) {
        refuse_bounded_if(lengths[axis] && x[1].size(axis) == 1, "a norm's statistics over");
      }
      break;
    case Primitive::convolution:
    case Primitive::convolution_input_gradient:
    case Primitive::max_pool:
    case Primitive::sum_pool:
      refuse_bounded_if(!is_bounded_only_along(first, 0) ||
                            (x.size() > 1 && !is_bounded_only_along(operands[1], -1)),
                        "a window along");
      break;
    case Primitive::fourier:
      refuse_bounded_if(!is_bounded_only_along(first, 0), "a transform along");
      break;
    case Primitive::align_regions:
      refuse_bounded_if(!is_bounded_only_along(first, 0), "an image of");
      break;
    case Primitive::matmul:
    case Primitive::suppress:
      break;
    default:
      refuse_bounded_if(true);
  }
  return x;
}

}  // namespace penlight::aten
