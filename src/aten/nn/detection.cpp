// torchvision's operators for detectors.
#include "graph/detection.h"

#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/tensor/selecting.h"

namespace penlight::aten::nn {
namespace {

Value nms(Context& context, Value boxes, Value scores, double threshold) {
  expect(scores.rank() == 1 && boxes.shape() == Shape{scores.size(), 4}, "boxes of shape ",
         boxes.shape(), " do not fit scores of shape ", scores.shape());
  const Value order = argsort(stop_gradient(floating(scores)), 0, /*descending=*/true);
  const Value sorted = take_slices(stop_gradient(cast(boxes, DType::float32)), 0, order);
  const Value all = full(scores.graph(), {DType::boolean, scores.shape()}, 1);
  return select_slices(context, order, 0, suppress(sorted, all, threshold));
}

/// Regions are (image, x1, y1, x2, y2), and get no gradient.
Value roi_align(Context& context, Value x, Value regions, double scale, int64_t height,
                int64_t width, int64_t samples, bool aligned) {
  expect(x.rank() == 4 && regions.rank() == 2 && regions.size(1) == 5, "regions of shape ",
         regions.shape(), " do not fit an input of shape ", x.shape());
  regions = stop_gradient(cast(regions, DType::float32));
  const Value images =
      checked_indices(context, cast(slice(regions, 1, 0, 1), DType::int64), x.size(0));
  const auto corner_at = [&](int64_t column) {
    return slice(regions, 1, column + 1, 2, -1) * scale - (aligned ? 0.5 : 0);
  };
  const Value size = corner_at(3) - corner_at(1);
  const Value boxes =
      concatenate({floating(images), corner_at(1), aligned ? size : maximum(size, 1)}, 1);
  const Value image = move_axis(cast(x, DType::float32), 1, 3);
  return move_axis(align_regions(image, boxes, {height, width}, std::max<int64_t>(samples, 0)), 3,
                   1);
}

/// Each tap of each output reads the input at a point that its offsets move. The points' values are
/// gathered into columns, which then meet the filter in one product.
Value deform_conv2d(Value x, Value weight, Value offsets, Value mask, Value bias, int64_t stride_y,
                    int64_t stride_x, int64_t padding_y, int64_t padding_x, int64_t dilation_y,
                    int64_t dilation_x, int64_t groups, int64_t offset_groups, bool uses_mask) {
  expect(x.rank() == 4 && weight.rank() == 4 && offsets.rank() == 4 && groups > 0 &&
             offset_groups > 0 && x.size(1) == weight.size(1) * groups,
         "an input of shape ", x.shape(), " does not fit a filter of shape ", weight.shape());
  Graph& graph = x.graph();
  const int64_t batch = x.size(0);
  const int64_t taps = weight.size(2) * weight.size(3);
  const int64_t outputs = offsets.size(2) * offsets.size(3);
  // [batch, offset groups, tap rows, tap columns, output rows, output columns]
  const Shape points = {batch,          offset_groups,   weight.size(2),
                        weight.size(3), offsets.size(2), offsets.size(3)};
  const Value shifts = regroup(offsets, 1, 1, {offset_groups, weight.size(2), weight.size(3), 2});
  const auto position = [&](int64_t axis, int64_t stride, int64_t padding, int64_t dilation) {
    const int64_t reach = x.size(2 + axis) + 2 * padding - dilation * (weight.size(2 + axis) - 1);
    expect(stride > 0 && offsets.size(2 + axis) == (reach - 1) / stride + 1, "offsets of shape ",
           offsets.shape(), " do not fit the output");
    const Value regular = positions(graph, points, 4 + axis) * stride +
                          positions(graph, points, 2 + axis) * dilation - padding;
    return reshape(floating(regular) + slice_at(shifts, 4, axis),
                   {batch, offset_groups, taps * outputs, 1});
  };
  const Value y = position(0, stride_y, padding_y, dilation_y);
  const Value z = position(1, stride_x, padding_x, dilation_x);

  const int64_t channels = x.size(1) / offset_groups;
  const Value pixels =
      transposed(reshape(x, {batch, offset_groups, channels, x.size(2) * x.size(3)}));
  Value sampled;
  for (const int corner : {0, 1, 2, 3}) {
    const Value row = stop_gradient(floor(y)) + corner / 2;
    const Value column = stop_gradient(floor(z)) + corner % 2;
    const Value inside = logical_and(logical_and(row >= 0, row < x.size(2)),
                                     logical_and(column >= 0, column < x.size(3)));
    const Value place =
        where(inside, cast(row, DType::int64) * x.size(3) + cast(column, DType::int64), -1);
    const Value share = (corner / 2 == 0 ? row + 1 - y : y + 1 - row) *
                        (corner % 2 == 0 ? column + 1 - z : z + 1 - column);
    sampled = affine(gather(pixels, 2, place), uses_mask ? share * reshape(mask, y.shape()) : share,
                     sampled);
  }
  const Value columns =
      reshape(transposed(sampled), {batch, groups, weight.size(1) * taps, outputs});
  const Value filter = reshape(weight, {groups, weight.size(0) / groups, weight.size(1) * taps});
  const Value result =
      reshape(matmul(filter, columns), {batch, weight.size(0), offsets.size(2), offsets.size(3)});
  return result + along(bias, result, 1);
}

constexpr Operator kDetectionRows[] = {
    op<nms>("torchvision::nms(dets, scores, iou_threshold)"),
    op<roi_align>("torchvision::roi_align(input, rois, spatial_scale, pooled_height, pooled_width, "
                  "sampling_ratio, aligned)"),
    op<deform_conv2d>("torchvision::deform_conv2d(input, weight, offset, mask, bias, stride_h, "
                      "stride_w, pad_h, pad_w, dilation_h, dilation_w, groups, offset_groups, "
                      "use_mask)"),
};

}  // namespace

Table detection_operators() { return kDetectionRows; }

}  // namespace penlight::aten::nn
