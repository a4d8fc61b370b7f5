// Position u of a padded line is input u - padding. Output o meets tap t at u = o * stride + t.
#include "kernels/convolution/sliding_lines.h"
#include "kernels/products/simd/gemm_tile.h"

namespace penlight::kernels::PENLIGHT_KERNEL_SET {
namespace {

HWY_INLINE bool is_within(ptrdiff_t position, ptrdiff_t count) {
  return static_cast<size_t>(position) < static_cast<size_t>(count);
}

template <class T>
HWY_INLINE T* past(T* start, ptrdiff_t bytes) {
  return const_cast<T*>(reinterpret_cast<const T*>(reinterpret_cast<const char*>(start) + bytes));
}

template <int kRows, int kTaps, int kStride>
struct Window {
  /// The outputs that are in progress at a time.
  static constexpr int kOpen = (kTaps + kStride - 1) / kStride;
  using Taps = Vector[kRows][kTaps];

  static HWY_INLINE void load_taps(const SlidingBand& band, ptrdiff_t channel, Taps& taps) {
    PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
      PENLIGHT_UNROLLED for (ptrdiff_t t = 0; t < kTaps; ++t) {
        taps[row][t] = hn::LoadU(kFloats, band.taps[row] + t * band.channels + channel);
      }
    }
  }

  static HWY_INLINE void emit(Vector sum, float* to, bool accumulates) {
    hn::StoreU(accumulates ? hn::Add(sum, hn::LoadU(kFloats, to)) : sum, kFloats, to);
  }

  /// Pixels are read far apart, which hardware prefetchers follow badly. So while a line takes its
  /// turns, it fetches in plain order the lines that take its place in the next band.
  static HWY_INLINE void fetch_next_band(const SlidingBand& band, const SlidingLine& line,
                                         ptrdiff_t channel, ptrdiff_t o) {
    const ptrdiff_t lines = band.line_count;
    __builtin_prefetch(line.own + (lines * band.channels + channel) * band.outputs + o * kLanes);
    PENLIGHT_UNROLLED for (ptrdiff_t i = 0; i < kStride; ++i) {
      const ptrdiff_t ahead = ((lines * kStride - i) * band.channels + channel) * band.inputs;
      __builtin_prefetch(line.others[kRows - 1] + ahead + o * kStride * kLanes);
    }
  }

  /// Calls `turn(o, at, is_inner)` for each o below `end`, where `at` is the bytes of o pixels.
  /// From `first` on, and while o is below `last` and meets no padding, the turns are *inner*: they
  /// need no tests. Those are unrolled, so that the open values move on by a change of register.
  static HWY_INLINE void walk(const SlidingBand& band, ptrdiff_t first, ptrdiff_t last,
                              ptrdiff_t end, const auto& fetch, const auto& turn) {
    first = HWY_MAX(first, (band.padding + kStride - 1) / kStride);
    last = HWY_MIN(HWY_MIN(last, end - 1), (band.inputs + band.padding) / kStride);
    ptrdiff_t at = 0;
    const auto advance = [&] {
      at += band.channels * ptrdiff_t{sizeof(float)};
      forget(at);  // or clang would multiply anew for each address
    };
    for (ptrdiff_t o = 0; o < end; ++o, advance()) {
      if (o == first) {
        for (ptrdiff_t rounds = (last - o) / kOpen; rounds > 0; o += kOpen) {
          forget(--rounds);
          PENLIGHT_UNROLLED for (int k = 0; k < kOpen; ++k, advance()) {
            if (k * kStride * kLanes % 16 == 0) fetch(o + k);
            turn(o + k, at, hwy::SizeTag<1>());
          }
        }
      }
      fetch(o);
      turn(o, at, hwy::SizeTag<0>());
    }
  }

  /// open[j] is the sum of output o - j.
  static HWY_FLATTEN void forward(const SlidingBand& given) {
    const SlidingBand band = given;  // which the stores cannot be thought to change
    const ptrdiff_t step = band.channels;
    for (ptrdiff_t channel = 0; channel < step; channel += kLanes) {
      Taps taps;
      load_taps(band, channel, taps);
      for (int i = 0; i < band.line_count; ++i) {
        const SlidingLine line = band.lines[i];
        Vector open[kOpen];
        PENLIGHT_UNROLLED for (Vector& sum : open) sum = hn::Zero(kFloats);
        const auto fetch = [&](ptrdiff_t o) { fetch_next_band(band, line, channel, o); };
        const auto turn = [&]<size_t kInner>(ptrdiff_t o, ptrdiff_t at, hwy::SizeTag<kInner>) {
          PENLIGHT_UNROLLED for (int phase = 0; phase < kStride; ++phase) {
            const ptrdiff_t input = o * kStride + phase - band.padding;
            if (!kInner && !is_within(input, band.inputs)) continue;
            const ptrdiff_t lead = (phase - band.padding) * step + channel;
            PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
              const Vector x = hn::LoadU(kFloats, past(line.others[row] + lead, at * kStride));
              PENLIGHT_UNROLLED for (int t = phase; t < kTaps; t += kStride) {
                Vector& sum = open[t / kStride];
                sum = kInner && row + t == 0 ? hn::Mul(x, taps[0][0])
                                             : hn::MulAdd(x, taps[row][t], sum);
              }
            }
          }
          if (kInner || o >= kOpen - 1) {
            emit(open[kOpen - 1], past(line.own + (channel - (kOpen - 1) * step), at),
                 !kInner && band.accumulates);
          }
          PENLIGHT_UNROLLED for (int j = kOpen - 1; j > 0; --j) open[j] = open[j - 1];
          open[0] = hn::Zero(kFloats);
        };
        const ptrdiff_t end = band.outputs + kOpen - 1;
        walk(band, kOpen - 1, band.accumulates ? 0 : end, end, fetch, turn);
      }
    }
  }

  /// open[t] is the sum of position o * stride + t.
  static HWY_FLATTEN void input_gradient(const SlidingBand& given) {
    const SlidingBand band = given;
    const ptrdiff_t step = band.channels;
    for (ptrdiff_t channel = 0; channel < step; channel += kLanes) {
      Taps taps;
      load_taps(band, channel, taps);
      for (int i = 0; i < band.line_count; ++i) {
        const SlidingLine line = band.lines[i];
        Vector open[kTaps];
        PENLIGHT_UNROLLED for (Vector& sum : open) sum = hn::Zero(kFloats);
        const auto turn = [&]<size_t kInner>(ptrdiff_t o, ptrdiff_t at, hwy::SizeTag<kInner>) {
          if (kInner || o < band.outputs) {
            PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
              const Vector dy = hn::LoadU(kFloats, past(line.others[row] + channel, at));
              PENLIGHT_UNROLLED for (int t = 0; t < kTaps; ++t) {
                const bool is_new = kInner && row == 0 && t + kStride >= kTaps;
                open[t] = is_new ? hn::Mul(dy, taps[0][t]) : hn::MulAdd(dy, taps[row][t], open[t]);
              }
            }
          }
          PENLIGHT_UNROLLED for (int t = 0; t < kTaps; ++t) {
            const ptrdiff_t input = o * kStride + t - band.padding;
            if (t < kStride && (kInner || is_within(input, band.inputs))) {
              emit(open[t], past(line.own + ((t - band.padding) * step + channel), at * kStride),
                   !kInner && band.accumulates);
            }
            open[t] = t + kStride < kTaps ? open[t + kStride] : hn::Zero(kFloats);
          }
        };
        const ptrdiff_t end = (band.inputs + band.padding + kStride - 1) / kStride;
        walk(band, 0, band.accumulates ? 0 : band.outputs, end, [](ptrdiff_t) {}, turn);
      }
    }
  }

  /// open[j] is the gradient of output o - j.
  static HWY_FLATTEN void filter_gradient(const SlidingBand& given) {
    const SlidingBand band = given;
    const ptrdiff_t step = band.channels;
    // Pixels past the last window would meet only zeros, but may be NaN.
    const ptrdiff_t reach = (band.outputs - 1) * kStride + kTaps - band.padding;
    const ptrdiff_t inputs = HWY_MAX(HWY_MIN(band.inputs, reach), 0);
    for (ptrdiff_t channel = 0; channel < step; channel += kLanes) {
      Taps sums;
      PENLIGHT_UNROLLED for (auto& row : sums) {
        PENLIGHT_UNROLLED for (Vector& sum : row) sum = hn::Zero(kFloats);
      }
      for (int i = 0; i < band.line_count; ++i) {
        const SlidingLine line = band.lines[i];
        Vector open[kOpen];
        PENLIGHT_UNROLLED for (Vector& dy : open) dy = hn::Zero(kFloats);
        const auto turn = [&]<size_t kInner>(ptrdiff_t o, ptrdiff_t at, hwy::SizeTag<kInner>) {
          PENLIGHT_UNROLLED for (int j = kOpen - 1; j > 0; --j) open[j] = open[j - 1];
          open[0] = kInner || o < band.outputs ? hn::LoadU(kFloats, past(line.own + channel, at))
                                               : hn::Zero(kFloats);
          PENLIGHT_UNROLLED for (int phase = 0; phase < kStride; ++phase) {
            const ptrdiff_t input = o * kStride + phase - band.padding;
            if (!kInner && !is_within(input, inputs)) continue;
            const ptrdiff_t lead = (phase - band.padding) * step + channel;
            PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
              const Vector x = hn::LoadU(kFloats, past(line.others[row] + lead, at * kStride));
              PENLIGHT_UNROLLED for (int t = phase; t < kTaps; t += kStride) {
                sums[row][t] = hn::MulAdd(x, open[t / kStride], sums[row][t]);
              }
            }
          }
        };
        walk(band, 0, band.outputs, band.outputs + kOpen - 1, [](ptrdiff_t) {}, turn);
      }
      PENLIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
        PENLIGHT_UNROLLED for (ptrdiff_t t = 0; t < kTaps; ++t) {
          emit(sums[row][t], band.taps[row] + t * step + channel, /*accumulates=*/true);
        }
      }
    }
  }

  static constexpr Slider kSlider = {
      kRows, kTaps, kStride, {forward, input_gradient, filter_gradient}};
};

/// The taps, the open sums and a pixel must fit the registers.
constexpr int kRowsOfFive = kVectorRegisters == 32 ? 3 : 2;
constexpr int kRowsOfSeven = kVectorRegisters == 32 ? 2 : 1;

}  // namespace

constinit const SliderTable slider_table = {{
    Window<3, 3, 1>::kSlider,
    Window<3, 3, 2>::kSlider,
    Window<kRowsOfFive, 5, 1>::kSlider,
    Window<kRowsOfFive, 5, 2>::kSlider,
    Window<kRowsOfSeven, 7, 1>::kSlider,
}};

}  // namespace penlight::kernels::PENLIGHT_KERNEL_SET
