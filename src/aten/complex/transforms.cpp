// The family of `torch.fft`. Each is one transform along each of its axes, of which the last may
// have a real side.
#include <cmath>

#include "aten/complex/complex.h"
#include "aten/complex/fourier.h"
#include "aten/complex/tables.h"
#include "aten/formulas.h"

namespace penlight::aten {
namespace transforms {
namespace {

enum class Sides : uint8_t {
  complex,
  from_real,  // gives half of the spectrum
  to_real,    // takes that half
};

constexpr int kForward = -1;
constexpr int kInverse = 1;

/// `lengths` may be empty, or hold -1, for the input's own. Results are divided by n^`power`.
Complex transform(Complex x, Sides sides, int sign, Ints lengths, const Ints& axes, double power) {
  expect(!axes.empty() || sides == Sides::complex, "a real transform needs an axis");
  expect(lengths.empty() || lengths.size() == axes.size(), "there are ", lengths.size(),
         " lengths for ", axes.size(), " axes");
  expect(sides != Sides::from_real || !x.imaginary, "the input must be real");
  axes_of(x.real, axes);
  lengths.resize(axes.size(), -1);
  for (size_t turn = 0; turn < axes.size(); ++turn) {
    const size_t i = sides == Sides::from_real ? axes.size() - 1 - turn : turn;
    const Sides own = i + 1 == axes.size() ? sides : Sides::complex;
    const int64_t size = x.real.size(axes[i]);
    const int64_t n = lengths[i] != -1 ? lengths[i] : own == Sides::to_real ? 2 * (size - 1) : size;
    expect(n > 0, "a transform needs at least one point, not ", n);
    const double scale = std::pow(static_cast<double>(n), -power);
    if (own == Sides::to_real) return {real_fourier(x, axes[i], sign, n, scale)};
    x = fourier(with_length(x, axes[i], n), axes[i], sign, own == Sides::from_real ? n / 2 + 1 : n,
                scale);
  }
  return whole(x);
}

template <Sides kSides, int kSign>
Complex along_axes(Complex x, const Ints& lengths, std::optional<Ints> axes,
                   std::string_view norm) {
  expect(norm.empty() || norm == "backward" || norm == "forward" || norm == "ortho",
         "there is no norm '", norm, "'");
  const int64_t rank = x.real.rank();
  const int64_t count =
      lengths.empty() ? rank : std::min(std::ssize(lengths), static_cast<ptrdiff_t>(rank));
  const double power = norm == "ortho" ? 0.5 : (norm == "forward") == (kSign == kForward) ? 1 : 0;
  return transform(x, kSides, kSign, lengths, axes.value_or(axis_range(rank - count, rank)), power);
}

/// ExecuTorch's three. Their `normalization` is twice the power.
Complex core_from_real(Complex x, const Ints& axes, int64_t normalization, bool halves) {
  return transform(x, halves ? Sides::from_real : Sides::complex, kForward, {}, axes,
                   0.5 * static_cast<double>(normalization));
}

Complex core_to_real(Complex x, const Ints& axes, int64_t normalization, int64_t length) {
  Ints lengths(std::max<size_t>(axes.size(), 1), -1);
  lengths.back() = length;
  return transform(x, Sides::to_real, kInverse, lengths, axes,
                   0.5 * static_cast<double>(normalization));
}

Complex core_complex(Complex x, const Ints& axes, int64_t normalization, bool forward) {
  return transform(x, Sides::complex, forward ? kForward : kInverse, {}, axes,
                   0.5 * static_cast<double>(normalization));
}

template <bool kUndoes>
Value shift(Value x, std::optional<Ints> axes) {
  for (const int64_t axis : axes.value_or(identity_order(x.rank()))) {
    const int64_t n = x.size(axis);
    const int64_t cut = kUndoes ? n / 2 : n - n / 2;
    x = concatenate({slice(x, axis, cut, n - cut), slice(x, axis, 0, cut)}, axis);
  }
  return x;
}

template <bool kHalves>
Value frequencies(Context& context, int64_t n, double spacing, OptionalType dtype) {
  expect(n >= 0, "n must not be negative");
  const Value k = iota(context.graph(), kHalves ? n / 2 + 1 : n);
  return cast(kHalves ? k : where(k * 2 < n, k, k - n), dtype.value_or(DType::float32)) /
         (static_cast<double>(n) * spacing);
}

constexpr auto fft = along_axes<Sides::complex, kForward>;
constexpr auto ifft = along_axes<Sides::complex, kInverse>;
constexpr auto rfft = along_axes<Sides::from_real, kForward>;
constexpr auto ihfft = along_axes<Sides::from_real, kInverse>;
constexpr auto hfft = along_axes<Sides::to_real, kForward>;
constexpr auto irfft = along_axes<Sides::to_real, kInverse>;

constexpr Operator kTransformRows[] = {
    op<fft>("fft_fft(self, n=None, dim=-1, norm=None)"),
    op<fft>("fft_fft2(self, s=None, dim=[-2,-1], norm=None)"),
    op<fft>("fft_fftn(self, s=None, dim=None, norm=None)"),
    op<ifft>("fft_ifft(self, n=None, dim=-1, norm=None)"),
    op<ifft>("fft_ifft2(self, s=None, dim=[-2,-1], norm=None)"),
    op<ifft>("fft_ifftn(self, s=None, dim=None, norm=None)"),
    op<rfft>("fft_rfft(self, n=None, dim=-1, norm=None)"),
    op<rfft>("fft_rfft2(self, s=None, dim=[-2,-1], norm=None)"),
    op<rfft>("fft_rfftn(self, s=None, dim=None, norm=None)"),
    op<irfft>("fft_irfft(self, n=None, dim=-1, norm=None)"),
    op<irfft>("fft_irfft2(self, s=None, dim=[-2,-1], norm=None)"),
    op<irfft>("fft_irfftn(self, s=None, dim=None, norm=None)"),
    op<hfft>("fft_hfft(self, n=None, dim=-1, norm=None)"),
    op<hfft>("fft_hfft2(self, s=None, dim=[-2,-1], norm=None)"),
    op<hfft>("fft_hfftn(self, s=None, dim=None, norm=None)"),
    op<ihfft>("fft_ihfft(self, n=None, dim=-1, norm=None)"),
    op<ihfft>("fft_ihfft2(self, s=None, dim=[-2,-1], norm=None)"),
    op<ihfft>("fft_ihfftn(self, s=None, dim=None, norm=None)"),
    op<core_from_real>("_fft_r2c(self, dim, normalization, onesided)"),
    op<core_to_real>("_fft_c2r(self, dim, normalization, last_dim_size)"),
    op<core_complex>("_fft_c2c(self, dim, normalization, forward)"),
    op<shift<false>>("fft_fftshift(self, dim=None)"),
    op<shift<true>>("fft_ifftshift(self, dim=None)"),
    op<frequencies<false>>("fft_fftfreq(n, d=1.0, dtype=None)"),
    op<frequencies<true>>("fft_rfftfreq(n, d=1.0, dtype=None)"),
};

}  // namespace
}  // namespace transforms

Table transform_operators() { return transforms::kTransformRows; }

}  // namespace penlight::aten
