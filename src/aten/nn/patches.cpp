// Moving elements between an image's channels and its rows and columns.
#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/nn/windows.h"

namespace penlight::aten::nn {
namespace {

/// The size of each of `parts` equal pieces of an axis.
int64_t piece_size(Value x, int64_t axis, int64_t parts) {
  expect(parts > 0 && x.size(axis) % parts == 0, "an axis of size ", x.size(axis),
         " does not divide by ", parts);
  return x.size(axis) / parts;
}

/// Splits the last three axes as `split`, puts those five in `order`, and merges them as `merged`.
Value shuffle(Value x, const Shape& split, const Axes& order, const Shape& merged) {
  const int64_t leading = x.rank() - 3;
  Axes whole_order = identity_order(leading);
  for (const int64_t axis : order) whole_order.push_back(leading + axis);
  return regroup(permute(regroup(x, leading, 3, split), whole_order), leading, 5, merged);
}

Value pixel_shuffle(Value x, int64_t factor) {
  const int64_t channels = piece_size(x, -3, element_count(Shape{factor, factor}));
  const int64_t height = x.size(-2);
  const int64_t width = x.size(-1);
  return shuffle(x, {channels, factor, factor, height, width}, {0, 3, 1, 4, 2},
                 {channels, height * factor, width * factor});
}

Value pixel_unshuffle(Value x, int64_t factor) {
  const int64_t channels = x.size(-3);
  const int64_t height = piece_size(x, -2, factor);
  const int64_t width = piece_size(x, -1, factor);
  return shuffle(x, {channels, height, factor, width, factor}, {0, 2, 4, 1, 3},
                 {element_count(Shape{channels, factor, factor}), height, width});
}

Value channel_shuffle(Value x, int64_t groups) {
  return reshape(transposed(regroup(x, 1, 1, {groups, piece_size(x, 1, groups)}), 1, 2), x.shape());
}

/// [..., channels, height, width] to [..., channels * window, positions].
Value image_to_columns(Value x, const Ints& size, const Ints& dilation, const Ints& padding,
                       const Ints& stride) {
  const Sweeps sweeps = sweeps_over(spatial_shape(x, 2), size, stride, padding, dilation);
  const int64_t channels = x.rank() - 3;
  for (int64_t i = 0; i < 2; ++i) {
    Values taps;
    for (int64_t tap = 0; tap < sweeps[i].size; ++tap) {
      taps.push_back(unsqueeze(read_tap(x, i - 2, sweeps[i], tap), -3));
    }
    x = concatenate(taps, -3);
  }
  return regroup(x, channels, 5, {x.size(-5) * x.size(-4) * x.size(-3), x.size(-2) * x.size(-1)});
}

/// The adjoint: where windows overlap, their values add up.
Value columns_to_image(Value x, const Ints& image, const Ints& size, const Ints& dilation,
                       const Ints& padding, const Ints& stride) {
  const Sweeps sweeps =
      sweeps_over(per_axis(image, 2, 0, "output size"), size, stride, padding, dilation);
  const int64_t channels = piece_size(x, -2, sweeps[0].size * sweeps[1].size);
  x = regroup(x, x.rank() - 2, 2,
              {channels, sweeps[0].size, sweeps[1].size, sweeps[0].output, sweeps[1].output});
  for (int64_t i = 1; i >= 0; --i) {
    Value total;
    for (int64_t tap = 0; tap < sweeps[i].size; ++tap) {
      total = affine(write_tap(slice_at(x, -3, tap), i - 2, sweeps[i], tap), {}, total);
    }
    x = total;
  }
  return x;
}

constexpr Operator kPatchRows[] = {
    op<pixel_shuffle>("pixel_shuffle(self, upscale_factor)"),
    op<pixel_unshuffle>("pixel_unshuffle(self, downscale_factor)"),
    op<channel_shuffle>("channel_shuffle|native_channel_shuffle(self, groups)"),
    op<image_to_columns>("im2col(self, kernel_size, dilation, padding, stride)"),
    op<columns_to_image>("col2im(self, output_size, kernel_size, dilation, padding, stride)"),
};

}  // namespace

Table patch_operators() { return kPatchRows; }

}  // namespace penlight::aten::nn
