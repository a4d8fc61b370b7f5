// Padding. Amounts come in pairs, from the last axis backwards, and negative ones cut.
#include <algorithm>

#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/nn/windows.h"

namespace penlight::aten::nn {
namespace {

enum class Border : uint8_t { fill, reflect, replicate, circular };

/// The `count` elements that go before the axis of x, or after it.
Value margin(Value x, int64_t axis, int64_t count, bool before, Border border, double value) {
  const int64_t size = x.size(axis);
  if (border == Border::reflect) {
    expect(count < size, "a reflection of ", count, " needs more elements than ", size);
    return slice(x, axis, before ? count : size - 2, count, -1);
  }
  if (border == Border::circular) {
    expect(count <= size, "a padding of ", count, " wraps round ", size,
           " elements more than once");
    return slice(x, axis, before ? size - count : 0, count);
  }
  Shape shape = x.shape();
  shape[axis] = count;
  return border == Border::fill ? full(x.graph(), {x.dtype(), shape}, value)
                                : broadcast(slice(x, axis, before ? 0 : size - 1, 1), shape);
}

Value pad_axis(Value x, int64_t axis, int64_t before, int64_t after, Border border, double value) {
  if (border == Border::fill && value == 0) return pad_with_zeros(x, axis, before, after);
  const auto cut = [&](Value whole) {
    return pad_with_zeros(whole, axis, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
  };
  // Only circular padding copies from what is left after the cut.
  const Value source = border == Border::circular ? cut(x) : x;
  Values parts;
  if (before > 0) parts.push_back(margin(source, axis, before, true, border, value));
  parts.push_back(source);
  if (after > 0) parts.push_back(margin(source, axis, after, false, border, value));
  const Value padded = concatenate(parts, axis);
  return border == Border::circular ? padded : cut(padded);
}

Value pad_axes(Value x, const Ints& amounts, Border border, double value) {
  const int64_t count = std::ssize(amounts) / 2;
  expect(amounts.size() % 2 == 0 && count <= x.rank(), "the padding ", amounts,
         " does not fit shape ", x.shape());
  for (const int64_t amount : amounts) {
    expect(amount >= -kMaxElements && amount <= kMaxElements, "the padding ", amounts,
           " is out of range");
  }
  for (int64_t i = 0; i < count; ++i) {
    x = pad_axis(x, x.rank() - 1 - i, amounts[2 * i], amounts[2 * i + 1], border, value);
  }
  return x;
}

Value pad_constant(Value x, const Ints& amounts, double value) {
  return pad_axes(x, amounts, Border::fill, value);
}

template <Border kBorder>
Value pad_border(Value x, const Ints& amounts) {
  return pad_axes(x, amounts, kBorder, 0);
}

Value pad(Value x, const Ints& amounts, std::string_view mode, std::optional<double> value) {
  if (mode == "constant") return pad_constant(x, amounts, value.value_or(0));
  if (mode == "reflect") return pad_border<Border::reflect>(x, amounts);
  if (mode == "replicate") return pad_border<Border::replicate>(x, amounts);
  expect(mode == "circular", "there is no padding mode '", mode, "'");
  return pad_border<Border::circular>(x, amounts);
}

constexpr Operator kPaddingRows[] = {
    op<pad>("pad(self, pad, mode='constant', value=None)"),
    op<pad_constant>("constant_pad_nd(self, pad, value=0)"),
    op<pad_border<Border::reflect>>(
        "reflection_pad1d|reflection_pad2d|reflection_pad3d(self, padding)"),
    op<pad_border<Border::replicate>>(
        "replication_pad1d|replication_pad2d|replication_pad3d(self, padding)"),
    op<pad_border<Border::circular>>("_pad_circular(self, pad)"),
};

}  // namespace

Table padding_operators() { return kPaddingRows; }

}  // namespace penlight::aten::nn
