// Each block of n rows gives a centre c near its own mean, and the sums S and Q of x - c and of its
// square. With e = mean - c, the squared distances to the mean of all are Q - 2 e S + n e^2.
#include "kernels/norm/moments.h"

#include <algorithm>

#include "core/buffer.h"
#include "kernels/norm/norm_rows.h"

namespace penlight::kernels {
namespace {

/// Scratch memory holds c, S and Q for each block.
class Moments final : public RowPass {
 public:
  Moments(int64_t rows, int64_t channels, const Shares& shares)
      : rows_(rows), channels_(channels), shares_(shares), blocks_(shares.blocks_per_share(rows)) {}

  size_t scratch_bytes() const override {
    const int64_t floats = shares_.count * blocks_ * 3 * channels_;
    return static_cast<size_t>(round_up(floats * int64_t{sizeof(float)}, kAlignment));
  }

  void run(const Call& call, int64_t share, float* /*target*/) const override {
    // The mean of an eighth of the rows is within 3 deviations of the block's, so little cancels.
    constexpr int64_t kSampleShare = 8;
    for (int64_t index = 0; index < blocks_; ++index) {
      const Interval rows = shares_.block_of(share, index, rows_);
      if (rows.size() == 0) continue;
      const float* x = static_cast<const float*>(call.operands[0]) + rows.begin * channels_;
      float* const centre = centre_of(call, share * blocks_ + index);
      const int64_t sample = ceil_div(rows.size(), kSampleShare);
      std::copy_n(x, channels_, centre);
      sum_distances(x, sample, centre);
      const float weight = 1 / static_cast<float>(sample);
      for (int64_t i = 0; i < channels_; ++i) centre[i] += centre[channels_ + i] * weight;
      sum_distances(x, rows.size(), centre);
    }
  }

  void end(const Call& call) const override {
    auto* const mean = static_cast<float*>(call.operands[1]);
    auto* const variance = static_cast<float*>(call.operands[2]);
    const float* const origin = centre_of(call, blocks_ - 1);  // of a block that is never empty
    const float weight = 1 / static_cast<float>(rows_);
    // Until the last line, `mean` is its distance from the origin, which is known more exactly.
    std::fill_n(mean, channels_, 0.0F);
    std::fill_n(variance, channels_, 0.0F);
    for_each_block(call, [&](float n, const float* centre, const float* sum) {
      for (int64_t i = 0; i < channels_; ++i) {
        mean[i] += (sum[i] + n * (centre[i] - origin[i])) * weight;
      }
    });
    for_each_block(call, [&](float n, const float* centre, const float* sum) {
      for (int64_t i = 0; i < channels_; ++i) {
        const float e = mean[i] - (centre[i] - origin[i]);
        variance[i] += std::max(sum[channels_ + i] + e * (n * e - 2 * sum[i]), 0.0F) * weight;
      }
    });
    for (int64_t i = 0; i < channels_; ++i) mean[i] += origin[i];
  }

 private:
  float* centre_of(const Call& call, int64_t block) const {
    return reinterpret_cast<float*>(call.scratch) + block * 3 * channels_;
  }

  void sum_distances(const float* x, int64_t rows, float* centre) const {
    std::fill_n(centre + channels_, 2 * channels_, 0.0F);
    sum_rows_({.x = x,
               .rows = static_cast<ptrdiff_t>(rows),
               .channels = static_cast<ptrdiff_t>(channels_),
               .factors = centre,
               .sums = centre + channels_});
  }

  void for_each_block(const Call& call, const auto& visit) const {
    for (int64_t block = 0; block < shares_.count * blocks_; ++block) {
      const int64_t rows = shares_.block_of(block / blocks_, block % blocks_, rows_).size();
      const float* const centre = centre_of(call, block);
      if (rows > 0) visit(static_cast<float>(rows), centre, centre + channels_);
    }
  }

  int64_t rows_;
  int64_t channels_;
  Shares shares_;
  int64_t blocks_;  // in a share
  void (*sum_rows_)(const NormRows&) = norm_table().run[static_cast<int>(NormFormula::moments)][0];
};

}  // namespace

RowPassPointer make_moments(int64_t rows, int64_t channels, const Shares& shares) {
  return std::make_unique<Moments>(rows, channels, shares);
}

}  // namespace penlight::kernels
