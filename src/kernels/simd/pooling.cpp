// The rows of pooling and its gradients. A vector holds neighbouring channels.
#include "kernels/pooling_rows.h"
#include "kernels/simd/lanes.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

using Taps = hn::Vec<Integers>;

/// Loads and stores of whole vectors, or of the `count` channels of an image that has fewer.
template <bool kWhole>
struct Channels {
  size_t count;

  template <class D>
  hn::Vec<D> load(D lanes, const void* data, ptrdiff_t offset) const {
    const auto* from = static_cast<const hn::TFromD<D>*>(data) + offset;
    return kWhole ? hn::LoadU(lanes, from) : hn::LoadN(lanes, from, count);
  }

  template <class D>
  void store(hn::Vec<D> x, D lanes, void* data, ptrdiff_t offset) const {
    auto* to = static_cast<hn::TFromD<D>*>(data) + offset;
    kWhole ? hn::StoreU(x, lanes, to) : hn::StoreN(x, lanes, to, count);
  }
};

/// Calls `visit(offset, tap)` for each source pixel, in row-major order.
template <class Visit>
HWY_INLINE void for_each_link(Links rows, Links columns, const Visit& visit) {
  for (const Link* row = rows.first; row != rows.last; ++row) {
    for (const Link* column = columns.first; column != columns.last; ++column) {
      visit(row->offset + column->offset, row->tap + column->tap);
    }
  }
}

// Each of these computes one vector of the target, at `target`, from the channels at `channel`.

struct Sum {
  static HWY_INLINE void run(const PoolingRow& row, Links columns, ptrdiff_t channel,
                             ptrdiff_t target, auto channels) {
    Vector total = hn::Zero(kFloats);
    for_each_link(row.rows, columns, [&](ptrdiff_t offset, int32_t /*tap*/) {
      total = hn::Add(total, channels.load(kFloats, row.source, offset + channel));
    });
    channels.store(total, kFloats, row.target, target);
  }
};

struct Maximum {
  static HWY_INLINE void run(const PoolingRow& row, Links columns, ptrdiff_t channel,
                             ptrdiff_t target, auto channels) {
    const bool misses = row.rows.first == row.rows.last || columns.first == columns.last;
    Vector best = splat(-kInfinity);
    Taps taps = hn::Set(kIntegers, misses ? 0 : row.rows.first->tap + columns.first->tap);
    for_each_link(row.rows, columns, [&](ptrdiff_t offset, int32_t tap) {
      const Vector x = channels.load(kFloats, row.source, offset + channel);
      const auto wins = hn::Or(hn::Gt(x, best), hn::IsNaN(x));
      best = hn::IfThenElse(wins, x, best);
      taps = hn::IfThenElse(hn::RebindMask(kIntegers, wins), hn::Set(kIntegers, tap), taps);
    });
    channels.store(best, kFloats, row.target, target);
    if (row.wide_taps) {
      channels.store(taps, kIntegers, row.taps, target);
    } else {
      channels.store(hn::TruncateTo(kBytes, hn::BitCast(kWords, taps)), kBytes, row.taps, target);
    }
  }
};

struct Route {
  static HWY_INLINE void run(const PoolingRow& row, Links columns, ptrdiff_t channel,
                             ptrdiff_t target, auto channels) {
    Vector total = hn::Zero(kFloats);
    for_each_link(row.rows, columns, [&](ptrdiff_t offset, int32_t tap) {
      const ptrdiff_t at = offset + channel;
      const Taps taps = row.wide_taps
                            ? channels.load(kIntegers, row.taps, at)
                            : hn::PromoteTo(kIntegers, channels.load(kBytes, row.taps, at));
      const auto chosen = hn::RebindMask(kFloats, hn::Eq(taps, hn::Set(kIntegers, tap)));
      total = hn::Add(total, hn::IfThenElseZero(chosen, channels.load(kFloats, row.source, at)));
    });
    channels.store(total, kFloats, row.target, target);
  }
};

template <class Formula>
HWY_FLATTEN void pool_row(const PoolingRow& shared) {
  const PoolingRow row = shared;  // which stores of bytes cannot be thought to change
  if (row.channels < kLanes) {
    const Channels<false> few = {static_cast<size_t>(row.channels)};
    for (ptrdiff_t x = 0; x < row.width; ++x) {
      Formula::run(row, row.columns[x], 0, x * row.channels, few);
    }
    return;
  }
  for (ptrdiff_t x = 0; x < row.width; ++x) {
    const Links columns = row.columns[x];
    for (ptrdiff_t i = 0; i < row.channels; i += kLanes) {
      // The last vector steps back to overlap its neighbour.
      const ptrdiff_t channel = HWY_MIN(i, row.channels - kLanes);
      Formula::run(row, columns, channel, x * row.channels + channel, Channels<true>{kLanes});
    }
  }
}

}  // namespace

constinit const PoolingTable pooling_table = {pool_row<Sum>, pool_row<Maximum>, pool_row<Route>};

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
