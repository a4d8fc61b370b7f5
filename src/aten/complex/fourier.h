// The discrete Fourier transform of any length, in n log n.
//
// Signals that are long, or too few to fill vectors, are split by Cooley and Tukey's method, down
// to those that `graph::fourier` takes.
#pragma once

#include "aten/operator.h"

namespace penlight::aten {

/// y[k] = scale * sum over j of x[j] exp(sign 2 pi i j k / n) along the axis, for k below `kept`.
Complex fourier(const Complex& x, int64_t axis, int sign, int64_t kept, double scale = 1);

/// The same sum, which is real, for a spectrum of `length` that is its own conjugate when reversed,
/// and of which x is the start.
Value real_fourier(const Complex& x, int64_t axis, int sign, int64_t length, double scale = 1);

/// x cut, or filled up with zeros, to that length.
Complex with_length(const Complex& x, int64_t axis, int64_t length);

}  // namespace penlight::aten
