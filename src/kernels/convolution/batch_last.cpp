#include "kernels/convolution/batch_last.h"

#include <algorithm>
#include <cstring>

#include "kernels/convolution/batch_tiles.h"
#include "kernels/convolution/winograd/winograd.h"
#include "kernels/products/gemm_strip.h"
#include "kernels/products/partial_sums.h"
#include "kernels/ranges.h"

namespace penlight::kernels {
namespace {

/// The sums of one image. Each of its offsets into an image counts a whole batch here.
Gemm describe_one_image(ConvolutionProblem problem, Pass pass) {
  problem.input[0] = problem.output[0] = 1;
  return describe_convolution(problem, pass);
}

int64_t tasks_for(const ConvolutionProblem& problem, int64_t most) {
  const auto [height, width] = problem.window.size;
  const int64_t terms = height * width * problem.input[3] / problem.groups;
  return std::clamp<int64_t>(element_count(problem.output) * terms / 8 / kTaskWork, 1, most);
}

/// The convolution or its input's gradient. At each pixel, the filter is the left factor.
class PixelProducts final : public Kernel {
 public:
  PixelProducts(const ConvolutionProblem& problem, Pass pass, int threads)
      : gemm_(describe_one_image(problem, pass)),
        images_(problem.input[0]),
        panel_(panel_vectors(images_ / table_.lanes, table_)),
        tasks_(tasks_for(problem, threads == 1 ? 1 : threads * kTasksPerThread)) {
    for (const Gemm::Part& part : gemm_.parts) work_ += part.row_count() * work_of_pixel(part);
    for (int64_t channel = 0; channel < gemm_.columns; ++channel) {
      filter_rows_.push_back(static_cast<ptrdiff_t>(channel * gemm_.b_column_step));
      result_rows_.push_back(static_cast<ptrdiff_t>(channel * images_));
    }
  }

  size_t table_bytes() const override { return gemm_.parts.capacity() * sizeof(Gemm::Part); }

  void run(const Call& call) const noexcept override {
    const auto operand = [&](size_t index) { return static_cast<float*>(call.operands[index]); };
    call.pool.for_each(tasks_, [&](int64_t task, int /*worker*/) {
      const Gemm::BatchAxis& groups = gemm_.batch[0];
      // The parts follow each other, and a task takes the pixels that begin in its share of work.
      Interval work = share_of(work_, task, tasks_);
      for (const Gemm::Part& part : gemm_.parts) {
        const int64_t each = work_of_pixel(part);
        const auto pixels_before = [&](int64_t done) {
          return std::min(ceil_div(std::max<int64_t>(done, 0), each), part.row_count());
        };
        const Interval pixels = {pixels_before(work.begin), pixels_before(work.end)};
        work = {work.begin - part.row_count() * each, work.end - part.row_count() * each};
        if (pixels.size() == 0) continue;
        for (int64_t group = 0; group < groups.count && !call.cancellation.requested(); ++group) {
          multiply(part, pixels, operand(1) + group * groups.b_step,
                   operand(0) + (group * groups.a_step + part.a_offset) * images_,
                   operand(2) + (group * groups.c_step + part.c_offset) * images_);
        }
      }
    });
  }

 private:
  /// A store takes as long as a few terms.
  static int64_t work_of_pixel(const Gemm::Part& part) { return part.term_count() + 8; }

  void multiply(const Gemm::Part& part, Interval pixels, const float* filter, const float* image,
                float* results) const {
    Tiles tiles = {.a = filter,
                   .a_rows = filter_rows_.data(),
                   .c_rows = result_rows_.data(),
                   .depth = {{.count = 0}}};
    for (size_t axis = 0; axis < 3 && part.term_count() > 0; ++axis) {
      const Gemm::TermAxis& terms = part.terms[axis];
      const int64_t step = gemm_.depth[axis].b_step;
      tiles.a += terms.first * step;
      tiles.depth[axis] = make_loop(terms.count, terms.step * step, terms.a_step * images_);
    }
    if (part.term_count() > 0) merge_loops(tiles.depth);

    const int64_t lanes = table_.lanes;
    Lookahead nothing;
    RowCursor cursor(part, pixels.begin);
    for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      ptrdiff_t source = 0;
      ptrdiff_t target = 0;
      cursor.list(1, &source, &target);
      for (int64_t done = 0; done < images_; done += panel_ * lanes) {
        const int64_t vectors = std::min(panel_, ceil_div(images_ - done, lanes));
        // The last panel steps back to overlap its neighbour.
        const int64_t first = std::min(done, images_ - vectors * lanes);
        tiles.b = image + source * images_ + first;
        tiles.c = results + target * images_ + first;
        tiles.columns = static_cast<int>(vectors * lanes);
        run_tiles(table_.families[vectors - 1], tiles, static_cast<int>(gemm_.columns), nothing);
      }
    }
  }

  const GemmTable& table_ = gemm_table();
  const Gemm gemm_;
  const int64_t images_;
  const int64_t panel_;  // in vectors
  const int64_t tasks_;
  int64_t work_ = 0;
  std::vector<ptrdiff_t> filter_rows_;
  std::vector<ptrdiff_t> result_rows_;
};

/// The sums of a filter's gradient, a *patch* of output pixels at a time.
class TapSums {
 public:
  TapSums(const ConvolutionProblem& problem, int64_t images)
      : gemm_(describe_one_image(problem, Pass::filter_gradient)),
        images_(images),
        by_image_(problem.by_image) {
    // A tile reads seven runs of so many floats, which should stay in the first-level cache.
    constexpr int64_t kRunFloats = 768;
    int64_t pixels = std::max<int64_t>(kRunFloats / images_, 1);
    for (size_t axis = 2; axis-- > 0;) {
      const int64_t size = gemm_.depth[axis + 1].count;
      patches_[axis] = std::max<int64_t>((size + pixels / 2) / pixels, 1);
      pixels = std::max<int64_t>(pixels / size, 1);
    }
  }

  int64_t patches() const { return patches_[0] * patches_[1]; }
  int64_t filter_size() const { return gemm_.c_size; }
  size_t table_bytes() const { return gemm_.parts.capacity() * sizeof(Gemm::Part); }

  void sum(const float* input, const float* dy, float* sums, Interval patches,
           Cancellation cancellation) const {
    const int64_t each = by_image_ ? images_ : 1;
    std::fill_n(sums, gemm_.c_size * each, 0.0F);
    const Gemm::BatchAxis& groups = gemm_.batch[0];
    for (int64_t patch = patches.begin; patch < patches.end && !cancellation.requested(); ++patch) {
      for (int64_t group = 0; group < groups.count; ++group) {
        for (const Gemm::Part& part : gemm_.parts) {
          add_part(part, patch,
                   {.a = input + (group * groups.a_step + part.a_offset) * images_,
                    .b = dy + group * groups.b_step * images_,
                    .c = sums + (group * groups.c_step + part.c_offset) * each,
                    .columns = static_cast<ptrdiff_t>(gemm_.columns),
                    .images = static_cast<ptrdiff_t>(images_),
                    .by_image = by_image_});
        }
      }
    }
  }

 private:
  void add_part(const Gemm::Part& part, int64_t patch, DotTiles tiles) const {
    for (size_t axis = 2; axis-- > 0;) {
      const Gemm::TermAxis& terms = part.terms[axis + 1];
      const auto [size, step] = gemm_.depth[axis + 1];
      const Interval range = share_of(size, take_digit(patch, patches_[axis]), patches_[axis]);
      const int64_t first = std::max(range.begin, terms.first);
      const int64_t count = std::min(range.end, terms.first + terms.count) - first;
      if (count <= 0) return;
      tiles.a += (first - terms.first) * terms.a_step * images_;
      tiles.b += first * step * images_;
      tiles.depth[axis] = make_loop(count, terms.a_step * images_, step * images_);
    }
    ptrdiff_t a_rows[kDotRows] = {};
    ptrdiff_t c_rows[kDotRows] = {};
    tiles.a_rows = a_rows;
    tiles.c_rows = c_rows;
    RowCursor cursor(part, 0);
    for (int64_t left = part.row_count(); left > 0; left -= tiles.rows) {
      tiles.rows = static_cast<int>(std::min<int64_t>(left, kDotRows));
      cursor.list(tiles.rows, a_rows, c_rows);
      for (int row = 0; row < tiles.rows; ++row) a_rows[row] *= static_cast<ptrdiff_t>(images_);
      batch_tiles().dot(tiles);
    }
  }

  const Gemm gemm_;
  const int64_t images_;
  const bool by_image_;
  /// Along the height and the width.
  std::array<int64_t, 2> patches_ = {};
};

/// The filter's gradient. Scratch memory holds the tasks' partial sums.
class TapProducts final : public Kernel {
 public:
  TapProducts(const ConvolutionProblem& problem, int threads)
      : sums_(problem, problem.input[0]),
        tasks_(tasks_for(problem,
                         std::min<int64_t>(threads == 1 ? 1 : 4 * threads, sums_.patches()))) {}

  size_t table_bytes() const override { return sums_.table_bytes(); }
  size_t scratch_bytes() const override {
    return static_cast<size_t>((tasks_ - 1) * sums_.filter_size()) * sizeof(float);
  }

  void run(const Call& call) const noexcept override {
    const auto operand = [&](size_t index) { return static_cast<float*>(call.operands[index]); };
    auto* const partial_sums = reinterpret_cast<float*>(call.scratch);
    call.pool.for_each(tasks_, [&](int64_t task, int /*worker*/) {
      sums_.sum(operand(0), operand(1),
                task == 0 ? operand(2) : partial_sums + (task - 1) * sums_.filter_size(),
                share_of(sums_.patches(), task, tasks_), call.cancellation);
    });
    add_partial_sums(call.pool, operand(2), partial_sums, tasks_ - 1, sums_.filter_size());
  }

 private:
  const TapSums sums_;
  const int64_t tasks_;
};

/// A filter's gradient for each image. A worker first copies a vector of images to scratch memory:
/// where they lie, a batch apart, they would crowd into a few of the cache's sets.
class ImageProducts final : public Kernel {
 public:
  ImageProducts(const ConvolutionProblem& problem, int threads)
      : sums_(problem, lanes_),
        images_(problem.input[0]),
        sizes_{element_count(problem.input) / images_, element_count(problem.output) / images_,
               sums_.filter_size()},
        threads_(threads) {}

  size_t table_bytes() const override { return sums_.table_bytes(); }
  size_t scratch_bytes() const override {
    return static_cast<size_t>(threads_ * worker_floats()) * sizeof(float);
  }

  void run(const Call& call) const noexcept override {
    const auto operand = [&](size_t index) { return static_cast<float*>(call.operands[index]); };
    call.pool.for_each(ceil_div(images_, lanes_), [&](int64_t vector, int worker) {
      float* const input = reinterpret_cast<float*>(call.scratch) + worker * worker_floats();
      float* const dy = input + sizes_[0] * lanes_;
      float* const sums = dy + sizes_[1] * lanes_;
      // The last vector steps back to overlap its neighbour, and gives only its own images.
      const int64_t own = vector * lanes_;
      const int64_t first = std::min(own, images_ - lanes_);
      copy_rows(operand(0) + first, images_, input, lanes_, sizes_[0], lanes_);
      copy_rows(operand(1) + first, images_, dy, lanes_, sizes_[1], lanes_);
      sums_.sum(input, dy, sums, {0, sums_.patches()}, call.cancellation);
      copy_rows(sums + own - first, lanes_, operand(2) + own, images_, sizes_[2],
                first + lanes_ - own);
    });
  }

 private:
  int64_t worker_floats() const { return (sizes_[0] + sizes_[1] + sizes_[2]) * lanes_; }

  static void copy_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                        int64_t rows, int64_t count) {
    constexpr int64_t kAtOnce = 4;
    for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
      int64_t i = 0;
      for (; i + kAtOnce <= count; i += kAtOnce)
        std::memcpy(to + i, from + i, kAtOnce * sizeof(float));
      for (; i < count; ++i) to[i] = from[i];
    }
  }

  const int64_t lanes_ = gemm_table().lanes;
  const TapSums sums_;
  const int64_t images_;
  /// Of one image: the input, the output and the filter.
  const std::array<int64_t, 3> sizes_;
  const int threads_;
};

}  // namespace

bool prefers_batch_last(const ConvolutionProblem& problem) {
  // In the time of one vector's multiply-add.
  constexpr double kTransposing = 8;
  constexpr double kLeastGain = 1.1;
  const int64_t lanes = gemm_table().lanes;
  const int64_t images = problem.input[0];
  const int64_t columns = problem.output[3] / problem.groups;
  const bool is_depthwise =
      problem.groups > 1 && problem.groups == problem.input[3] && columns == 1;
  if (images < lanes || is_depthwise || winograd::choose_side(problem, Pass::forward).side != 0) {
    return false;
  }
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  // For one image, and one column of each group.
  const double terms = real(problem.output[1] * problem.output[2]) *
                       real(problem.window.size[0] * problem.window.size[1] * problem.input[3]);
  const double elements =
      real((element_count(problem.input) + element_count(problem.output)) / images);
  const double by_channel = terms * real(images * ceil_div(columns, lanes));
  const double by_image =
      (terms * real(columns) + elements * kTransposing) * real(ceil_div(images, lanes));
  return by_image * kLeastGain < by_channel;
}

KernelPointer make_batch_last(const ConvolutionProblem& problem, Pass pass, int threads) {
  if (problem.by_image) return std::make_unique<ImageProducts>(problem, threads);
  if (pass == Pass::filter_gradient) return std::make_unique<TapProducts>(problem, threads);
  return std::make_unique<PixelProducts>(problem, pass, threads);
}

}  // namespace penlight::kernels
