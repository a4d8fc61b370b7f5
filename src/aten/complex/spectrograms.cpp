// The short-time Fourier transform and its inverse. Frames are [..., n, frames].
#include <cmath>

#include "aten/complex/complex.h"
#include "aten/complex/fourier.h"
#include "aten/complex/tables.h"
#include "aten/formulas.h"
#include "graph/sweep.h"

namespace penlight::aten {
namespace spectrograms {
namespace {

using OptionalInt = std::optional<int64_t>;

/// As a column of n, with the window in its middle.
Complex whole_window(Complex window, Value like, int64_t n, OptionalInt given_length) {
  const int64_t length = given_length.value_or(n);
  expect(length > 0 && length <= n, "win_length must be from 1 to n_fft, not ", length);
  if (!window.real) window = {full(like.graph(), {like.dtype(), {length}}, 1)};
  expect(window.real.shape() == Shape{length}, "the window has shape ", window.real.shape(),
         ", but win_length is ", length);
  return each_part(window,
                   [&](Value part) { return unsqueeze(pad(part, 0, n, (n - length) / 2), 1); });
}

/// The signal in rows of `hop` samples. A frame is a few rows that follow each other, so its
/// gradient is a few sums.
Value frames_of(Value x, int64_t n, int64_t hop) {
  const int64_t frames = (x.size(-1) - n) / hop + 1;
  const int64_t spanned = ceil_div(n, hop);
  constexpr int64_t kMostSpanned = 16;
  if (spanned > kMostSpanned || hop > n) {
    const int64_t signals = x.size() / x.size(-1);
    return regroup(strided(x, {signals, n, frames}, {x.size(-1), 1, frames > 1 ? hop : 0}, 0), 0, 1,
                   {x.shape().begin(), x.shape().end() - 1});
  }
  const int64_t count = frames + spanned - 1;
  const Value rows =
      regroup(pad_with_zeros(x, -1, 0, count * hop - x.size(-1)), x.rank() - 1, 1, {count, hop});
  Values parts;
  for (int64_t i = 0; i < spanned; ++i) {
    parts.push_back(slice(slice(rows, -2, i, frames), -1, 0, std::min(hop, n - i * hop)));
  }
  return transposed(concatenate(parts, -1));
}

/// The sum of the frames, each `hop` samples after the last.
Value overlap(Value frames, int64_t hop) {
  const int64_t n = frames.size(-2);
  const int64_t count = frames.size(-1);
  const int64_t spanned = ceil_div(n, hop);
  const Value rows = transposed(pad_with_zeros(frames, -2, 0, spanned * hop - n));
  Value total;
  for (int64_t i = 0; i < spanned; ++i) {
    const Value term = pad(slice(rows, -1, i * hop, hop), -2, count + spanned - 1, i);
    total = total ? total + term : term;
  }
  return slice(regroup(total, total.rank() - 2, 2, {total.size(-2) * hop}), -1, 0,
               n + hop * (count - 1));
}

int64_t checked_hop(OptionalInt hop, int64_t n) {
  expect(n > 0 && hop.value_or(n / 4) > 0, "n_fft and hop_length must be positive");
  return hop.value_or(n / 4);
}

Complex stft(Complex x, int64_t n, OptionalInt hop_length, OptionalInt window_length,
             Complex window, bool normalized, std::optional<bool> onesided,
             std::optional<bool> gives_complex, std::optional<bool> aligns_to_window) {
  const int64_t hop = checked_hop(hop_length, n);
  if (aligns_to_window.value_or(false)) {
    const int64_t margin = (n - window_length.value_or(n)) / 2;
    x = each_part(x, [&](Value part) { return pad_with_zeros(part, -1, margin, margin); });
  }
  expect(x.real.rank() > 0 && n <= x.real.size(-1), "n_fft is ", n, ", but the signal has shape ",
         x.real.shape());
  const Complex frames = each_part(x, [&](Value part) { return frames_of(part, n, hop); }) *
                         whole_window(window, x.real, n, window_length);
  const bool is_complex = static_cast<bool>(frames.imaginary);
  const Complex y = fourier(frames, -2, -1, onesided.value_or(!is_complex) ? n / 2 + 1 : n,
                            normalized ? 1 / std::sqrt(static_cast<double>(n)) : 1);
  if (gives_complex.value_or(is_complex)) return y;
  return {concatenate({unsqueeze(y.real, -1), unsqueeze(y.imaginary, -1)}, -1)};
}

Complex istft(Context& context, Complex x, int64_t n, OptionalInt hop_length,
              OptionalInt window_length, Value given_window, bool centres, bool normalized,
              std::optional<bool> onesided, OptionalInt length, bool gives_complex) {
  const int64_t hop = checked_hop(hop_length, n);
  expect(x.imaginary && x.real.rank() >= 2, "the input must be a complex spectrogram");
  const bool is_half = onesided.value_or(x.real.size(-2) != n);
  expect(x.real.size(-2) == (is_half ? n / 2 + 1 : n) && !(is_half && gives_complex),
         "a spectrogram of shape ", x.real.shape(), " does not fit these arguments");
  const Complex window = whole_window({given_window}, x.real, n, window_length);
  const double scale = std::pow(static_cast<double>(n), normalized ? -0.5 : -1);
  const Complex frames =
      gives_complex ? fourier(x, -2, 1, n, scale) : Complex{real_fourier(x, -2, 1, n, scale)};

  const Value squares = overlap(broadcast(window.real * window.real, {n, x.real.size(-1)}), hop);
  const int64_t start = centres ? n / 2 : 0;
  const int64_t wanted = length.value_or(squares.size() - 2 * start);
  const int64_t present =
      std::clamp<int64_t>(squares.size() - start, 0, std::max<int64_t>(wanted, 0));
  const Value envelope = slice(squares, 0, start, present);
  context.guard(
      check(wide(abs(envelope) < 1e-11),
            {.message = text(context.place(), ": the windows leave a gap between frames")}));
  return with_length(each_part(frames * window,
                               [&](Value part) {
                                 return slice(overlap(part, hop), -1, start, present) / envelope;
                               }),
                     -1, wanted);
}

constexpr Operator kSpectrogramRows[] = {
    op<stft>("stft.default(self, n_fft, hop_length=None, win_length=None, window=None, "
             "normalized=False, onesided=None, return_complex=None, align_to_window=None)"),
    op<istft>("istft(self, n_fft, hop_length=None, win_length=None, window=None, center=True, "
              "normalized=False, onesided=None, length=None, return_complex=False)"),
};

}  // namespace
}  // namespace spectrograms

Table spectrogram_operators() { return spectrograms::kSpectrogramRows; }

}  // namespace penlight::aten
