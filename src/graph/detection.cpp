#include "graph/detection.h"

#include "graph/checks.h"

namespace penlight::graph {
namespace {

Value on_regions(Primitive primitive, Value x, Value regions, const Shape& shape, int64_t samples) {
  constexpr int64_t kMostSamples = 1024;
  expect_type(x, DType::float32, "the input");
  expect_float32(regions, {regions.size(0), 5}, "the regions");
  expect(samples >= 0 && samples <= kMostSamples, "the sampling ratio is past ", kMostSamples);
  return x.graph().add(primitive, {x, regions}, Scalar{.integer = samples},
                       {{DType::float32, shape}});
}

}  // namespace

Value suppress(Value boxes, Value candidates, double threshold) {
  expect_float32(boxes, {candidates.size(), 4}, "the boxes");
  expect_type(candidates, DType::boolean, "the candidates");
  return boxes.graph().add(Primitive::suppress, {boxes, candidates}, Scalar{.real = threshold},
                           {candidates.type()});
}

Value align_regions(Value image, Value regions, Extent bins, int64_t samples) {
  expect(image.rank() == 4, "the input must have 4 dimensions, not shape ", image.shape());
  return on_regions(Primitive::align_regions, image, regions,
                    {regions.size(0), bins[0], bins[1], image.size(3)}, samples);
}

Value align_regions_gradient(Value dy, Value regions, const Shape& image, int64_t samples) {
  return on_regions(Primitive::align_regions_gradient, dy, regions, image, samples);
}

}  // namespace penlight::graph
