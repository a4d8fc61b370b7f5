#include "graph/linear.h"

#include "graph/checks.h"
#include "graph/float64.h"
#include "graph/views.h"

namespace penlight::graph {
namespace {

/// Keeps every position that a window reaches far from overflow.
constexpr int64_t kMaxWindowField = int64_t{1} << 20;

/// Kernels go along each side as they are bound, before a memory budget can refuse the image.
void check_extent(Extent extent) {
  constexpr int64_t kLongestSide = int64_t{1} << 24;
  require(extent[0] <= kLongestSide && extent[1] <= kLongestSide, ErrorCode::unsupported,
          "an image of ", extent[0], " by ", extent[1], " is past the limit of ", kLongestSide);
}

void check_image(Value image, const char* role) {
  expect_real(image, role);
  expect(image.rank() == 4, role, " must have 4 dimensions, not shape ", image.shape());
  check_extent({image.size(1), image.size(2)});
}

void check_window(const Window& window) {
  for (size_t axis = 0; axis < 2; ++axis) {
    for (const int64_t field : {window.size[axis], window.stride[axis], window.dilation[axis]}) {
      expect(field >= 1 && field <= kMaxWindowField,
             "a window's size, stride and dilation must be from 1 to ", kMaxWindowField, ", not ",
             field);
    }
    expect(window.padding[axis] >= 0 && window.padding[axis] <= kMaxWindowField,
           "padding must be from 0 to ", kMaxWindowField, ", not ", window.padding[axis]);
  }
}

void check_groups(const Sliding& sliding, int64_t channels) {
  check_window(sliding.window);
  expect(sliding.groups >= 1 && sliding.groups <= kMaxWindowField && channels % sliding.groups == 0,
         channels, " channels cannot be split into ", sliding.groups, " groups");
}

void check_filter(Value filter, const Sliding& sliding) {
  check_image(filter, "the filter");
  check_groups(sliding, filter.size(3));
  expect(Extent{filter.size(0), filter.size(1)} == sliding.window.size, "a filter of shape ",
         filter.shape(), " does not have the window's size");
}

Type image_type(Value like, Extent extent, int64_t channels) {
  check_extent(extent);
  return {DType::float32, {like.size(0), extent[0], extent[1], channels}};
}

bool is_float64(Value x) { return x.dtype() == DType::float64; }

void check_pooling(Value image, const Window& window) {
  check_image(image, "the input");
  check_window(window);
}

/// A node that keeps the batch and the channels of its first operand.
Value pooling(Primitive primitive, Values operands, const Window& window, Extent extent) {
  const Value image = operands[0];
  std::vector<Type> results = {image_type(image, extent, image.size(3))};
  if (primitive == Primitive::max_pool) {
    const int64_t taps = window.size[0] * window.size[1];
    expect(taps <= INT32_MAX, "a window of ", taps, " elements is too large");
    results.push_back({taps <= 256 ? DType::uint8 : DType::int32, results[0].shape});
  }
  return image.graph().add(primitive, std::move(operands), Sliding{window}, results);
}

Shape leading(const Shape& shape, ptrdiff_t dropped) {
  return {shape.begin(), shape.end() - dropped};
}

}  // namespace

Value matmul(Value a, Value b) {
  expect_real(a, "the first matrix");
  expect_real(b, "the second matrix");
  expect(a.rank() >= 2 && b.rank() >= 2 && a.size(-1) == b.size(-2), "shapes ", a.shape(), " and ",
         b.shape(), " cannot be multiplied");
  if (is_float64(a) || is_float64(b)) return float64::matmul(a, b);
  Shape shape = broadcast_shapes(leading(a.shape(), 2), leading(b.shape(), 2));
  shape.insert(shape.end(), {a.size(-2), b.size(-1)});
  if (a.rank() > 2 && element_count(leading(b.shape(), 2)) == 1) {
    // One tall product is faster than a batch, and the gradient of b then needs no sum.
    const Value rows = reshape(a, {element_count(leading(a.shape(), 1)), a.size(-1)});
    return reshape(matmul(rows, reshape(b, {b.size(-2), b.size(-1)})), shape);
  }
  return a.graph().add(Primitive::matmul, {a, b}, {}, {{DType::float32, shape}});
}

Value decode(Value codes, Value scales, Encoding encoding) {
  expect_type(codes, DType::int32, "the codes");
  expect_type(scales, DType::bfloat16, "the scales");
  expect(codes.rank() == 2 && scales.rank() == 2 && codes.size(0) == scales.size(0) &&
             codes.size(1) == low_bits(encoding) * scales.size(1),
         "codes of shape ", codes.shape(), " do not hold ", low_bits(encoding),
         " bits for each weight of scales of shape ", scales.shape());
  return codes.graph().add(Primitive::decode, {codes, scales}, encoding,
                           {{DType::float32, {scales.size(0), scales.size(1) * kLowBitGroup}}});
}

Value convolution(Value image, Value filter, const Sliding& sliding, Extent output) {
  check_image(image, "the input");
  check_filter(filter, sliding);
  expect(image.size(3) == filter.size(2) * sliding.groups, "the input has ", image.size(3),
         " channels; the filter takes ", filter.size(2) * sliding.groups);
  if (is_float64(image) || is_float64(filter)) {
    return float64::convolution(image, filter, sliding, output);
  }
  return image.graph().add(Primitive::convolution, {image, filter}, sliding,
                           {image_type(image, output, filter.size(3))});
}

Value convolution_input_gradient(Value dy, Value filter, const Sliding& sliding, Extent input) {
  check_image(dy, "the input");
  check_filter(filter, sliding);
  expect(dy.size(3) == filter.size(3), "the input has ", dy.size(3), " channels; the filter takes ",
         filter.size(3));
  if (is_float64(dy) || is_float64(filter)) {
    return float64::convolution_input_gradient(dy, filter, sliding, input);
  }
  return dy.graph().add(Primitive::convolution_input_gradient, {dy, filter}, sliding,
                        {image_type(dy, input, filter.size(2) * sliding.groups)});
}

Value convolution_filter_gradient(Value image, Value dy, const Sliding& sliding) {
  check_image(image, "the input");
  check_image(dy, "the gradient");
  check_groups(sliding, image.size(3));
  check_groups(sliding, dy.size(3));
  expect(image.size(0) == dy.size(0), "the input has a batch of ", image.size(0),
         ", and its gradient one of ", dy.size(0));
  if (is_float64(image) || is_float64(dy)) {
    return float64::convolution_filter_gradient(image, dy, sliding);
  }
  const auto [height, width] = sliding.window.size;
  return image.graph().add(
      Primitive::convolution_filter_gradient, {image, dy}, sliding,
      {{DType::float32, {height, width, image.size(3) / sliding.groups, dy.size(3)}}});
}

Value filter_gradients_by_image(Value image, Value dy, const Sliding& sliding) {
  expect(image.size(0) >= kFewestImagesApart, "a batch of ", image.size(0), " fills no vector");
  Type type = convolution_filter_gradient(image, dy, sliding).type();
  type.shape.push_back(image.size(0));
  return image.graph().add(Primitive::convolution_filter_gradient, {image, dy}, sliding, {type});
}

Maxima max_pool(Value image, const Window& window, Extent output) {
  check_pooling(image, window);
  if (is_float64(image)) return float64::max_pool(image, window, output);
  const Value values = pooling(Primitive::max_pool, {image}, window, output);
  return {values, values.node().result(1)};
}

Value max_pool_gradient(Value dy, Value taps, const Window& window, Extent input) {
  expect(
      taps.shape() == dy.shape() && (taps.dtype() == DType::uint8 || taps.dtype() == DType::int32),
      "the taps must be uint8 or int32, of shape ", dy.shape());
  check_pooling(dy, window);
  if (is_float64(dy)) return float64::max_pool_gradient(dy, taps, window, input);
  return pooling(Primitive::max_pool_gradient, {dy, taps}, window, input);
}

Value sum_pool(Value image, const Window& window, Extent output) {
  check_pooling(image, window);
  if (is_float64(image)) return float64::sum_pool(image, window, output);
  return pooling(Primitive::sum_pool, {image}, window, output);
}

Value sum_pool_gradient(Value dy, const Window& window, Extent input) {
  check_pooling(dy, window);
  if (is_float64(dy)) return float64::sum_pool_gradient(dy, window, input);
  return pooling(Primitive::sum_pool_gradient, {dy}, window, input);
}

}  // namespace penlight::graph
