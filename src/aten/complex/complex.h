// Formulas on complex tensors that the transforms share.
#pragma once

#include "aten/operator.h"

namespace penlight::aten {

/// With zeros, where x has no imaginary part.
Complex whole(Complex x);
Complex operator*(const Complex& a, const Complex& b);
Complex conjugate(const Complex& x);
/// A real function of each part that there is.
Complex each_part(const Complex& x, const auto& function) {
  return {function(x.real), x.imaginary ? function(x.imaginary) : Value()};
}

}  // namespace penlight::aten
