// Convolutions over one, two and three axes, their transposes and their gradients.
#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/nn/windows.h"

namespace penlight::aten::nn {
namespace {

/// The three sides of one convolution, on channels-last values and filters of
/// [window..., inputs / groups, outputs]. A volume takes one planar convolution per tap in depth.
class Convolver {
 public:
  Convolver(Sweeps sweeps, int64_t groups)
      : sweeps_(std::move(sweeps)), planar_(sweeps_), sliding_{planar_.window, groups} {}

  Value output(Value x, Value filter) const {
    Value total;
    for (int64_t tap = 0; tap < depth(); ++tap) {
      const Value layers = read_depth(x, tap);
      const Value planes =
          convolution(to_planes(layers), filter_plane(filter, tap), sliding_, planar_.output);
      total = affine(from_planes(planes, layers), {}, total);
    }
    return total;
  }

  Value input_gradient(Value dy, Value filter) const {
    Value total;
    for (int64_t tap = 0; tap < depth(); ++tap) {
      const Value planes = convolution_input_gradient(to_planes(dy), filter_plane(filter, tap),
                                                      sliding_, planar_.input);
      const Value layers = from_planes(planes, dy);
      total = affine(is_volume() ? write_tap(layers, 1, sweeps_[0], tap) : layers, {}, total);
    }
    return total;
  }

  Value filter_gradient(Value x, Value dy) const {
    Values taps;
    for (int64_t tap = 0; tap < depth(); ++tap) {
      taps.push_back(
          convolution_filter_gradient(to_planes(read_depth(x, tap)), to_planes(dy), sliding_));
    }
    if (is_volume()) return regroup(concatenate(taps, 0), 0, 1, {depth(), sweeps_[1].size});
    return sweeps_.size() == 1 ? squeeze(taps[0], 0) : taps[0];
  }

 private:
  bool is_volume() const { return sweeps_.size() == 3; }
  int64_t depth() const { return is_volume() ? sweeps_[0].size : 1; }

  Value read_depth(Value x, int64_t tap) const {
    return is_volume() ? read_tap(x, 1, sweeps_[0], tap) : x;
  }

  Value filter_plane(Value filter, int64_t tap) const {
    if (is_volume()) return slice_at(filter, 0, tap);
    return sweeps_.size() == 1 ? unsqueeze(filter, 0) : filter;
  }

  Sweeps sweeps_;
  Planar planar_;
  Sliding sliding_;
};

int64_t spatial_rank(Value weight) {
  expect(weight.rank() >= 3 && weight.rank() <= 5, "a filter cannot have shape ", weight.shape());
  return weight.rank() - 2;
}

/// PyTorch's filters are [outputs, inputs / groups, window...].
Axes filter_order(Value weight) {
  Axes order = axis_range(2, weight.rank());
  order.insert(order.end(), {1, 0});
  return order;
}

Value as_filter(Value weight) { return permute(weight, filter_order(weight)); }

Sweeps filter_sweeps(Value x, Value weight, const Ints& stride, const Ints& padding,
                     const Ints& dilation) {
  const int64_t rank = spatial_rank(weight);
  return sweeps_over(spatial_shape(x, rank), spatial_shape(weight, rank), stride, padding,
                     dilation);
}

Value add_bias(Value y, Value bias) { return affine(y, {}, along(bias, y, -1)); }

Value convolve_over(Value x, Value weight, Value bias, const Sweeps& sweeps, int64_t groups) {
  const Value image = channels_last(x, spatial_rank(weight));
  expect(groups > 0 && image.size(-1) % groups == 0 && image.size(-1) / groups == weight.size(1),
         "an input of shape ", x.shape(), " does not fit a filter of shape ", weight.shape(),
         " in ", groups, " groups");
  return channels_first(add_bias(Convolver(sweeps, groups).output(image, as_filter(weight)), bias),
                        x);
}

Value convolve(Value x, Value weight, Value bias, const Ints& stride, const Ints& padding,
               const Ints& dilation, int64_t groups) {
  return convolve_over(x, weight, bias, filter_sweeps(x, weight, stride, padding, dilation),
                       groups);
}

Value convolve_named_padding(Value x, Value weight, Value bias, const Ints& stride,
                             std::string_view padding, const Ints& dilation, int64_t groups) {
  if (padding == "valid") return convolve(x, weight, bias, stride, {0}, dilation, groups);
  expect(padding == "same", "the padding must be 'same' or 'valid'");
  const int64_t rank = spatial_rank(weight);
  expect(per_axis(stride, rank, 1, "stride") == Ints(rank, 1),
         "padding 'same' needs a stride of 1");
  const Ints dilations = per_axis(dilation, rank, 1, "dilation");
  const Shape input = spatial_shape(x, rank);
  Sweeps sweeps;
  for (int64_t i = 0; i < rank; ++i) {
    Sweep sweep{.size = weight.size(i + 2),
                .dilation = dilations[i],
                .input = input[i],
                .output = input[i]};
    sweep.padding = (sweep.reach() - 1) / 2;  // an odd zero goes at the end
    sweeps.push_back(sweep);
  }
  return convolve_over(x, weight, bias, sweeps, groups);
}

/// The sweeps of the convolution whose input gradient is this transposed convolution of x.
Sweeps transposed_sweeps(Value x, Value weight, const Ints& stride, const Ints& padding,
                         const Ints& output_padding, const Ints& dilation) {
  const int64_t rank = spatial_rank(weight);
  const Shape sizes = per_axis(spatial_shape(x, rank), rank, 0, "input size");
  const Ints strides = per_axis(stride, rank, 1, "stride");
  const Ints paddings = per_axis(padding, rank, 0, "padding");
  const Ints extra = per_axis(output_padding, rank, 0, "output padding");
  const Ints dilations = per_axis(dilation, rank, 1, "dilation");
  Sweeps sweeps;
  for (int64_t i = 0; i < rank; ++i) {
    Sweep sweep{weight.size(i + 2), strides[i], paddings[i], dilations[i], 0, sizes[i]};
    sweep.input = (sweep.output - 1) * sweep.stride + sweep.reach() - 2 * sweep.padding + extra[i];
    expect(sweep.input > 0, "an input of shape ", x.shape(), " is too small for padding ", padding);
    sweeps.push_back(sweep);
  }
  return sweeps;
}

Value convolve_transposed(Value x, Value weight, Value bias, const Ints& stride,
                          const Ints& padding, const Ints& output_padding, int64_t groups,
                          const Ints& dilation) {
  const Convolver convolver(transposed_sweeps(x, weight, stride, padding, output_padding, dilation),
                            groups);
  const Value y =
      convolver.input_gradient(channels_last(x, spatial_rank(weight)), as_filter(weight));
  return channels_first(add_bias(y, bias), x);
}

Value convolve_either(Value x, Value weight, Value bias, const Ints& stride, const Ints& padding,
                      const Ints& dilation, bool is_transposed, const Ints& output_padding,
                      int64_t groups) {
  return is_transposed ? convolve_transposed(x, weight, bias, stride, padding, output_padding,
                                             groups, dilation)
                       : convolve(x, weight, bias, stride, padding, dilation, groups);
}

/// All three gradients: those that nothing uses are never planned.
Values convolution_backward(Value output_gradient, Value x, Value weight,
                            const Ints& /*bias_sizes*/, const Ints& stride, const Ints& padding,
                            const Ints& dilation, bool is_transposed, const Ints& output_padding,
                            int64_t groups) {
  const Convolver convolver(
      is_transposed ? transposed_sweeps(x, weight, stride, padding, output_padding, dilation)
                    : filter_sweeps(x, weight, stride, padding, dilation),
      groups);
  const Value dy = channels_last(output_gradient, spatial_rank(weight));
  const Value image = channels_last(x, spatial_rank(weight));
  const Value filter = as_filter(weight);
  const Value dx =
      is_transposed ? convolver.output(dy, filter) : convolver.input_gradient(dy, filter);
  const Value dw =
      is_transposed ? convolver.filter_gradient(dy, image) : convolver.filter_gradient(image, dy);
  return {channels_first(dx, x), permute(dw, inverse_order(filter_order(weight))),
          sum_to(dy, {dy.size(-1)})};
}

constexpr Operator kConvolutionRows[] = {
    op<convolve>("conv1d|conv2d|conv3d(input, weight, bias=None, stride=[1], padding=[0], "
                 "dilation=[1], groups=1)"),
    op<convolve_named_padding>("conv1d.padding|conv2d.padding|conv3d.padding(input, weight, "
                               "bias=None, stride=[1], padding='valid', dilation=[1], groups=1)"),
    op<convolve_transposed>(
        "conv_transpose1d|conv_transpose2d|conv_transpose3d(input, weight, bias=None, stride=[1], "
        "padding=[0], output_padding=[0], groups=1, dilation=[1])"),
    op<convolve_either>("convolution(input, weight, bias?, stride, padding, dilation, transposed, "
                        "output_padding, groups)"),
    op<convolution_backward>(
        "convolution_backward(grad_output, input, weight, bias_sizes?, stride, padding, dilation, "
        "transposed, output_padding, groups, output_mask)"),
};

}  // namespace

Table convolution_operators() { return kConvolutionRows; }

}  // namespace penlight::aten::nn
