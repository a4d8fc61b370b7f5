// The tables of the operators that take or give complex tensors.
#pragma once

#include "aten/operator.h"

namespace penlight::aten {

Table complex_operators();
Table transform_operators();
Table spectrogram_operators();

}  // namespace penlight::aten
