#include "kernels/norm/row_pass.h"

#include <algorithm>

#include "kernels/ranges.h"

namespace penlight::kernels {
namespace {

class RowKernel final : public Kernel {
 public:
  RowKernel(RowPassPointer pass, int64_t shares) : pass_(std::move(pass)), shares_(shares) {}

  size_t scratch_bytes() const override { return pass_->scratch_bytes(); }

  void run(const Call& call) const noexcept override {
    pass_->begin(call);
    call.pool.for_each(shares_,
                       [&](int64_t share, int /*worker*/) { pass_->run(call, share, nullptr); });
    pass_->end(call);
  }

 private:
  RowPassPointer pass_;
  int64_t shares_;
};

}  // namespace

Shares shares_of_rows(int64_t rows, int64_t channels, int threads) {
  // Each share has sums of its own to clear and to add up.
  constexpr int64_t kFewestRows = 16;
  const int64_t most = threads == 1 ? 1 : threads * kTasksPerThread / 2;
  const int64_t worthwhile = std::min(2 * rows * channels / kTaskWork, rows / kFewestRows);
  const int64_t count = std::clamp<int64_t>(worthwhile, 1, most);
  return {rows, count > threads ? count - count % threads : count};
}

KernelPointer make_row_kernel(RowPassPointer pass, const Shares& shares) {
  return std::make_unique<RowKernel>(std::move(pass), shares.count);
}

}  // namespace penlight::kernels
