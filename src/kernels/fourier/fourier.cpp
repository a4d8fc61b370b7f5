#include "kernels/fourier/fourier.h"

#include <utility>
#include <vector>

#include "core/shape.h"
#include "core/turns.h"
#include "kernels/fourier/butterflies.h"
#include "kernels/ranges.h"

namespace penlight::kernels {
namespace {

/// Each worker has two buffers of points, and each pass goes from one to the other.
class FourierKernel final : public Kernel {
 public:
  FourierKernel(const FourierProblem& problem, int threads)
      : problem_(problem),
        threads_(threads),
        is_folded_(problem.is_real && problem.length % 2 == 0),
        blocks_(ceil_div(problem.signals, table_.lanes), 4 * problem.signals * problem.length,
                threads) {
    const int64_t n = problem.length;
    for (int64_t k = 0; k < n; ++k) {
      const auto [cosine, sine] = unit_turn(k, n);
      turns_.push_back(static_cast<float>(cosine));
      turns_.push_back(static_cast<float>(static_cast<double>(problem.sign) * sine));
    }
    const auto points = static_cast<ptrdiff_t>(is_folded_ ? n / 2 : n);
    for (ptrdiff_t left = points; left > 1; left = passes_.back().groups) {
      ptrdiff_t radix = left % 4 == 0 ? 4 : 2;
      while (left % radix != 0) ++radix;
      passes_.push_back({radix, left / radix, points / left});
    }
    buffer_floats_ = 2 * table_.lanes * std::max(points, static_cast<ptrdiff_t>(problem.kept));
  }

  size_t scratch_bytes() const override {
    return 2 * static_cast<size_t>(threads_ * buffer_floats_) * sizeof(float);
  }
  size_t table_bytes() const override { return turns_.capacity() * sizeof(float); }

  void run(const Call& call) const noexcept override {
    blocks_.for_each(call.pool, [&](int64_t begin, int64_t end, int worker) {
      float* const buffers = reinterpret_cast<float*>(call.scratch) + 2 * buffer_floats_ * worker;
      for (int64_t block = begin; block < end && !call.cancellation.requested(); ++block) {
        transform(call, static_cast<ptrdiff_t>(block * table_.lanes), buffers,
                  buffers + buffer_floats_);
      }
    });
  }

 private:
  void transform(const Call& call, ptrdiff_t first, float* points, float* spare) const {
    const ptrdiff_t lanes = table_.lanes;
    const auto n = static_cast<ptrdiff_t>(problem_.length);
    const auto kept = static_cast<ptrdiff_t>(problem_.kept);
    const auto signals = static_cast<ptrdiff_t>(problem_.signals);
    const ptrdiff_t count = std::min(lanes, signals - first);
    const ptrdiff_t parts = problem_.is_real ? 1 : 2;
    if (count < lanes || (problem_.is_real && !is_folded_))
      std::fill_n(points, buffer_floats_, 0.0F);
    for (ptrdiff_t part = 0; part < parts; ++part) {
      table_.transpose(static_cast<const float*>(call.operands[part]) + first * n, n,
                       points + part * lanes, is_folded_ ? lanes : 2 * lanes, count, n);
    }
    const Turns turns = {turns_.data(), n};
    for (const FourierPass& pass : passes_) {
      table_.pass(pass, turns, points, spare);
      std::swap(points, spare);
    }
    if (is_folded_) table_.unfold(turns, std::exchange(points, spare), spare, kept);
    for (ptrdiff_t part = 0; part < 2; ++part) {
      float* const y = static_cast<float*>(call.operands[parts]) + (part * signals + first) * kept;
      table_.transpose(points + part * lanes, 2 * lanes, y, kept, kept, count);
    }
  }

  const Butterflies& table_ = butterflies();
  FourierProblem problem_;
  int threads_;
  /// Whether each pair of real samples stands for a complex one, which halves the work.
  bool is_folded_;
  Ranges blocks_;
  std::vector<float> turns_;
  std::vector<FourierPass> passes_;
  ptrdiff_t buffer_floats_ = 0;
};

}  // namespace

KernelPointer make_fourier(const FourierProblem& problem, int threads) {
  return std::make_unique<FourierKernel>(problem, threads);
}

}  // namespace penlight::kernels
