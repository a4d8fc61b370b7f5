// Holds a call's inputs to what the model was exported for.
#pragma once

#include <span>
#include <string>

#include "formats/program.h"
#include "runtime/tensor_view.h"

namespace penlight::runtime {

/// Throws unless there is one input for each that is expected.
void check_input_count(std::span<const formats::Input> expected, size_t count);

/// Throws unless the inputs have the expected number, types and shapes.
void check_inputs(std::span<const formats::Input> expected, Inputs inputs);

}  // namespace penlight::runtime
