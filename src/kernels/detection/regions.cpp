// Linear interpolation and the mean over a grid both go axis by axis. So a bin is a sum over a box
// of pixels, each with the product of a weight for its row and one for its column.
#include <algorithm>
#include <cmath>

#include "kernels/detection/detection.h"
#include "kernels/products/gemm_block.h"
#include "kernels/ranges.h"

namespace penlight::kernels {
namespace {

/// Sets the weights of the pixels that the bin from `start` on reads along an axis, and gives those
/// pixels. A point up to a pixel outside the axis reads the border.
Interval weigh_pixels(float start, float length, int64_t samples, int64_t size, float* weights) {
  const double points = samples > 0 ? static_cast<double>(samples) : std::ceil(double{length});
  const double step = length / points;
  const auto end = static_cast<double>(size);
  double first = 0;
  double last = points - 1;
  if (samples == 0) {
    // A huge region has few points within the image, since they lie over half a pixel apart.
    first = std::max(std::floor((-1 - start) / step - 1), 0.0);
    last = std::min(last, first + 2 * end + 8);
  }
  Interval pixels = {size, 0};
  std::fill_n(weights, size, 0.0F);
  for (int64_t i = 0; static_cast<double>(i) <= last - first; ++i) {
    const double at = start + (first + static_cast<double>(i) + 0.5) * step;
    if (!(at >= -1 && at <= end)) continue;
    const double held = std::clamp(at, 0.0, end - 1);
    const auto below = static_cast<int64_t>(held);
    const int64_t above = std::min(below + 1, size - 1);
    const double fraction = held - static_cast<double>(below);
    weights[below] += static_cast<float>((1 - fraction) / points);
    weights[above] += static_cast<float>(fraction / points);
    pixels = {std::min(pixels.begin, below), std::max(pixels.end, above + 1)};
  }
  return pixels;
}

/// Threads share the regions or, for the gradient, the channels. Each has the weights of the rows
/// and the columns in scratch memory.
class RegionAlignment final : public Kernel {
 public:
  RegionAlignment(const RegionProblem& problem, int threads)
      : problem_(problem),
        tasks_(problem.is_gradient ? std::min<int64_t>(threads, ceil_div(problem.image[3], 16))
                                   : std::min(threads * kTasksPerThread, problem.bins[0])),
        workers_(threads) {}

  size_t scratch_bytes() const override {
    return static_cast<size_t>(workers_ * (problem_.image[1] + problem_.image[2])) * sizeof(float);
  }

  void run(const Call& call) const noexcept override {
    const bool back = problem_.is_gradient;
    const Shape& result = back ? problem_.image : problem_.bins;
    std::fill_n(static_cast<float*>(call.operands[2]),
                result[0] * result[1] * result[2] * result[3], 0.0F);
    call.pool.for_each(tasks_, [&](int64_t task, int worker) {
      const Interval regions = share_of(problem_.bins[0], back ? 0 : task, back ? 1 : tasks_);
      const Interval channels = share_of(problem_.image[3], back ? task : 0, back ? tasks_ : 1);
      float* const weights =
          reinterpret_cast<float*>(call.scratch) + worker * (problem_.image[1] + problem_.image[2]);
      for (int64_t i = regions.begin; i < regions.end && !call.cancellation.requested(); ++i) {
        add_region(call, i, channels, weights);
      }
    });
  }

 private:
  void add_region(const Call& call, int64_t index, Interval channels, float* row_weights) const {
    const auto& [image, bins, samples, back] = problem_;
    const float* const region = static_cast<const float*>(call.operands[1]) + 5 * index;
    if (!(region[0] >= 0 && region[0] < static_cast<float>(image[0]))) return;
    float* const column_weights = row_weights + image[1];
    const auto weigh = [&](size_t axis, int64_t bin, float* weights) {
      const float length = region[axis + 2] / static_cast<float>(bins[axis]);
      return weigh_pixels(region[axis] + static_cast<float>(bin) * length, length, samples,
                          image[axis], weights);
    };
    const int64_t depth = image[3];
    float* const pixels = static_cast<float*>(call.operands[back ? 2 : 0]) +
                          static_cast<int64_t>(region[0]) * image[1] * image[2] * depth;
    float* bin =
        static_cast<float*>(call.operands[back ? 0 : 2]) + index * bins[1] * bins[2] * depth;
    for (int64_t down = 0; down < bins[1]; ++down) {
      const Interval rows = weigh(1, down, row_weights);
      for (int64_t across = 0; across < bins[2]; ++across, bin += depth) {
        const Interval columns = weigh(2, across, column_weights);
        for (int64_t y = rows.begin; y < rows.end; ++y) {
          for (int64_t x = columns.begin; x < columns.end; ++x) {
            const float weight = row_weights[y] * column_weights[x];
            if (weight == 0) continue;
            float* const pixel = pixels + (y * image[2] + x) * depth;
            const float* const from = back ? bin : pixel;
            float* const to = back ? pixel : bin;
            for (int64_t c = channels.begin; c < channels.end; ++c) to[c] += weight * from[c];
          }
        }
      }
    }
  }

  const RegionProblem problem_;
  const int64_t tasks_;
  const int64_t workers_;
};

}  // namespace

KernelPointer make_region_alignment(const RegionProblem& problem, int threads) {
  return std::make_unique<RegionAlignment>(problem, threads);
}

}  // namespace penlight::kernels
