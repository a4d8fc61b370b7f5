// Work on a dense [rows, channels] array that goes a share of the rows at a time. It can be a
// kernel of its own, or run beside a convolution while its rows are in the cache (stripes.h).
#pragma once

#include "core/shape.h"
#include "kernels/kernel.h"
#include "kernels/products/gemm_block.h"

namespace penlight::kernels {

/// `count` even shares of `units`, such as pixels or images, each of which is as many rows.
struct Shares {
  int64_t units = 1;
  int64_t count = 1;

  Interval rows_of(int64_t share, int64_t rows) const {
    const Interval own = share_of(units, share, count);
    return {own.begin * (rows / units), own.end * (rows / units)};
  }
  /// A sum takes in at most 1,024 rows, so that no chain of roundings is long.
  int64_t blocks_per_share(int64_t rows) const {
    return ceil_div(ceil_div(units, count) * (rows / units), 1024);
  }
  /// Block `index` of a share's rows. It may be empty.
  Interval block_of(int64_t share, int64_t index, int64_t rows) const {
    const Interval all = rows_of(share, rows);
    const Interval block = share_of(all.size(), index, blocks_per_share(rows));
    return {all.begin + block.begin, all.begin + block.end};
  }
};

class RowPass {
 public:
  virtual ~RowPass() = default;

  /// A multiple of 64, for all threads together.
  virtual size_t scratch_bytes() const = 0;
  virtual void begin(const Call& /*call*/) const {}
  /// Any thread may take any share. With a `target`, the share's results go there instead.
  virtual void run(const Call& call, int64_t share, float* target) const = 0;
  virtual void end(const Call& call) const = 0;
};

using RowPassPointer = std::unique_ptr<RowPass>;

/// Those of a pass that runs by itself.
Shares shares_of_rows(int64_t rows, int64_t channels, int threads);
KernelPointer make_row_kernel(RowPassPointer pass, const Shares& shares);

}  // namespace penlight::kernels
