#include "graph/float64.h"

#include "graph/limits.h"
#include "graph/ops.h"
#include "graph/sweep.h"

namespace penlight::graph::float64 {
namespace {

/// Taps are numbered row by row.
int64_t tap_count(const Window& window) {
  check_unrolled_size(window.size[0] * window.size[1]);
  return window.size[0] * window.size[1];
}

Sweep sweep_along(const Window& window, size_t side, int64_t input, int64_t output) {
  return {window.size[side],
          window.stride[side],
          window.padding[side],
          window.dilation[side],
          input,
          output};
}

/// Those of `graph/sweep.h`, along both sides of an image.
Value read_tap(Value x, const Window& window, int64_t tap, Extent output) {
  x = read_tap(x, 1, sweep_along(window, 0, x.size(1), output[0]), tap / window.size[1]);
  return read_tap(x, 2, sweep_along(window, 1, x.size(2), output[1]), tap % window.size[1]);
}

Value write_tap(Value y, const Window& window, int64_t tap, Extent input) {
  y = write_tap(y, 1, sweep_along(window, 0, input[0], y.size(1)), tap / window.size[1]);
  return write_tap(y, 2, sweep_along(window, 1, input[1], y.size(2)), tap % window.size[1]);
}

template <class Term>
Value sum_over_taps(const Window& window, const Term& term) {
  Value total = term(0);
  for (int64_t tap = 1; tap < tap_count(window); ++tap) total = total + term(tap);
  return total;
}

/// [groups, pixels, channels of a group]
Value by_group(Value image, int64_t groups) {
  const int64_t pixels = image.size(0) * image.size(1) * image.size(2);
  return transposed(reshape(image, {pixels, groups, image.size(3) / groups}), 0, 1);
}

/// The way back, with the pixels of `like`.
Value as_image(Value rows, Value like) {
  return reshape(transposed(rows, 0, 1),
                 {like.size(0), like.size(1), like.size(2), rows.size(0) * rows.size(2)});
}

/// [groups, inputs of a group, outputs of a group]
Value filter_tap(Value filter, int64_t tap, int64_t groups) {
  const Value taps = reshape(
      filter, {filter.size(0) * filter.size(1), filter.size(2), groups, filter.size(3) / groups});
  return transposed(squeeze(slice(taps, 0, tap, 1), 0), 0, 1);
}

}  // namespace

Value matmul(Value a, Value b) {
  return squeeze(sum(unsqueeze(a, -1) * unsqueeze(b, -3), {-2}), -2);
}

Value convolution(Value image, Value filter, const Sliding& sliding, Extent output) {
  return sum_over_taps(sliding.window, [&](int64_t tap) {
    const Value x = read_tap(image, sliding.window, tap, output);
    const Value weights = filter_tap(filter, tap, sliding.groups);
    return as_image(float64::matmul(by_group(x, sliding.groups), weights), x);
  });
}

Value convolution_input_gradient(Value dy, Value filter, const Sliding& sliding, Extent input) {
  return sum_over_taps(sliding.window, [&](int64_t tap) {
    const Value weights = transposed(filter_tap(filter, tap, sliding.groups));
    const Value dx = as_image(float64::matmul(by_group(dy, sliding.groups), weights), dy);
    return write_tap(dx, sliding.window, tap, input);
  });
}

Value convolution_filter_gradient(Value image, Value dy, const Sliding& sliding) {
  const Window& window = sliding.window;
  const int64_t groups = sliding.groups;
  Values taps;
  for (int64_t tap = 0; tap < tap_count(window); ++tap) {
    const Value x = by_group(read_tap(image, window, tap, {dy.size(1), dy.size(2)}), groups);
    taps.push_back(transposed(float64::matmul(transposed(x), by_group(dy, groups)), 0, 1));
  }
  return reshape(concatenate(taps, 0),
                 {window.size[0], window.size[1], image.size(3) / groups, dy.size(3)});
}

Maxima max_pool(Value image, const Window& window, Extent output) {
  const Value everywhere = full(image.graph(), {DType::boolean, image.shape()}, 1);
  Value found = read_tap(everywhere, window, 0, output);
  Maxima best = {read_tap(image, window, 0, output),
                 full(image.graph(), {DType::int32, found.shape()}, 0)};
  for (int64_t tap = 1; tap < tap_count(window); ++tap) {
    const Value x = read_tap(image, window, tap, output);
    const Value inside = read_tap(everywhere, window, tap, output);
    const Value larger = logical_or(x > best.values, not_equal(x, x));
    const Value wins = logical_and(inside, logical_or(larger, logical_not(found)));
    best = {where(wins, x, best.values), where(wins, tap, best.taps)};
    found = logical_or(found, inside);
  }
  return best;
}

Value max_pool_gradient(Value dy, Value taps, const Window& window, Extent input) {
  return sum_over_taps(window, [&](int64_t tap) {
    return write_tap(where(equal(taps, tap), dy, 0), window, tap, input);
  });
}

Value sum_pool(Value image, const Window& window, Extent output) {
  return sum_over_taps(window, [&](int64_t tap) { return read_tap(image, window, tap, output); });
}

Value sum_pool_gradient(Value dy, const Window& window, Extent input) {
  return sum_over_taps(window, [&](int64_t tap) { return write_tap(dy, window, tap, input); });
}

}  // namespace penlight::graph::float64
