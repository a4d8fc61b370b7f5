#include "kernels/norm/norm_rows.h"

#include "kernels/simd/lanes.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

/// No more rows than a set of the first-level cache has ways, in case they all fall into one.
constexpr ptrdiff_t kBlockRows = 4;

template <Gate kGate>
HWY_INLINE Vector gated(Vector dy, Vector z, Vector lowest, Vector highest) {
  if constexpr (kGate == Gate::open) return dy;
  if constexpr (kGate == Gate::above) return hn::IfThenZeroElse(hn::Le(z, lowest), dy);
  return hn::IfThenElseZero(hn::And(hn::Lt(lowest, z), hn::Lt(z, highest)), dy);
}

/// One vector of channels in `rows` rows from the offset `start` on. If `kRows` is not 0, it is
/// their number, and the vector is whole.
template <NormFormula kFormula, Gate kGate, int kRows>
HWY_INLINE void run_vector(const NormRows& r, ptrdiff_t start, ptrdiff_t channel, ptrdiff_t rows) {
  constexpr bool kSums = kFormula == NormFormula::moments || kFormula == NormFormula::gradient_sums;
  constexpr bool kHasDy =
      kFormula == NormFormula::gradient_sums || kFormula == NormFormula::gradient;
  const auto lanes = static_cast<size_t>(HWY_MIN(r.channels - channel, kLanes));
  const auto load = [&](const float* from) {
    return kRows != 0 ? hn::LoadU(kFloats, from + channel)
                      : hn::LoadN(kFloats, from + channel, lanes);
  };
  const auto store = [&](Vector x, float* to) {
    kRows != 0 ? hn::StoreU(x, kFloats, to + channel) : store_part(x, to + channel, lanes);
  };

  Vector f[kNormFactors];
  HWY_UNROLL(8)
  for (ptrdiff_t i = 0; i < kNormFactors; ++i) {
    f[i] = load(r.factors + (kFormula == NormFormula::moments ? 0 : i * r.channels));
  }
  Vector first = hn::Zero(kFloats);
  Vector second = first;
  const auto result_of = [&](ptrdiff_t row) {
    const Vector x = load(r.x + start + row * r.channels);
    const Vector z = hn::MulAdd(x, f[kNormScale], f[kNormShift]);
    const Vector distance = hn::Sub(x, f[kNormCentre]);
    Vector g = distance;
    if constexpr (kHasDy) {
      g = gated<kGate>(load(r.dy + start + row * r.channels), z, f[kNormLowest], f[kNormHighest]);
    }
    first = row == 0 ? g : hn::Add(first, g);
    second = hn::MulAdd(g, distance, second);
    return hn::MulAdd(g, f[kNormGain], hn::MulAdd(distance, f[kNormSlope], f[kNormOffset]));
  };

  // All loads come first, since the result may be the memory of an operand.
  Vector results[kBlockRows];
  HWY_UNROLL(4)
  for (ptrdiff_t row = 0; row < (kRows != 0 ? kRows : rows); ++row) results[row] = result_of(row);
  if constexpr (kSums) {
    store(hn::Add(first, load(r.sums)), r.sums);
    store(hn::Add(second, load(r.sums + r.channels)), r.sums + r.channels);
  } else {
    HWY_UNROLL(4)
    for (ptrdiff_t row = 0; row < (kRows != 0 ? kRows : rows); ++row) {
      store(results[row], r.result + start + row * r.channels);
    }
  }
}

template <NormFormula kFormula, Gate kGate>
HWY_NOINLINE void run_part(const NormRows& r, ptrdiff_t start, ptrdiff_t channel, ptrdiff_t rows) {
  run_vector<kFormula, kGate, 0>(r, start, channel, HWY_MIN(rows, kBlockRows));
}

template <NormFormula kFormula, Gate kGate = Gate::open>
void run_rows(const NormRows& given) {
  const NormRows r = given;  // which the stores cannot be thought to change
  for (ptrdiff_t row = 0; row < r.rows; row += kBlockRows) {
    const ptrdiff_t start = row * r.channels;
    const ptrdiff_t whole = row + kBlockRows <= r.rows ? r.channels - kLanes : -1;
    ptrdiff_t channel = 0;
    for (; channel <= whole; channel += kLanes) {
      // The rows are read in turn, which hardware prefetchers follow badly.
      constexpr ptrdiff_t kAhead = 512;
      const ptrdiff_t next = start + kBlockRows * (r.channels + channel) + kAhead;
      for (ptrdiff_t line = next; line < next + kBlockRows * kLanes; line += 16) {
        __builtin_prefetch(r.x + line);
        if constexpr (kFormula != NormFormula::moments) __builtin_prefetch(r.dy + line);
      }
      run_vector<kFormula, kGate, kBlockRows>(r, start, channel, kBlockRows);
    }
    for (; channel < r.channels; channel += kLanes) {
      run_part<kFormula, kGate>(given, start, channel, r.rows - row);
    }
  }
}

/// It has only two factors that vary, and so goes through memory in order.
void activate(const NormRows& given) {
  const NormRows r = given;
  const float* const scale = r.factors + kNormScale * r.channels;
  const float* const shift = r.factors + kNormShift * r.channels;
  const Vector lowest = splat(r.factors[kNormLowest * r.channels]);
  const Vector highest = splat(r.factors[kNormHighest * r.channels]);
  const auto result_at = [&](const float* x, ptrdiff_t at) {
    const auto load = [&](const float* from) { return hn::LoadU(kFloats, from + at); };
    return clamped(hn::MulAdd(load(x), load(scale), load(shift)), lowest, highest);
  };
  const ptrdiff_t last = r.channels - kLanes;
  for (ptrdiff_t start = 0; start < r.rows * r.channels; start += r.channels) {
    const float* const x = r.x + start;
    float* const y = r.result + start;
    // The last vector may overlap its neighbour, and the result may be x.
    const Vector end = result_at(x, last);
    for (ptrdiff_t at = 0; at < last; at += kLanes) {
      __builtin_prefetch(x + at + 1024);
      hn::StoreU(result_at(x, at), kFloats, y + at);
    }
    hn::StoreU(end, kFloats, y + last);
  }
}

using enum NormFormula;

}  // namespace

constinit const NormTable norm_table = {{
    {run_rows<moments>},
    {activate},
    {run_rows<gradient_sums>, run_rows<gradient_sums, Gate::above>,
     run_rows<gradient_sums, Gate::between>},
    {run_rows<gradient>, run_rows<gradient, Gate::above>, run_rows<gradient, Gate::between>},
}};

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
