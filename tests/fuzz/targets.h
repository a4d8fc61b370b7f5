// What a program does with a file from a stranger. Each returns whether the file was accepted, and
// throws only for a fault of ours.
#pragma once

#include <string>

namespace penlight::fuzz {

/// Loads a .pt2 or .pte, compiles it, and runs a forward pass and a training step.
bool use_model(const std::string& bytes);

/// Reads a safetensors or .ptd file as tensors, as weights and as a checkpoint.
bool use_tensors(const std::string& bytes);

/// Reads every sample of a CSV, NumPy, safetensors, IDX or image file.
bool use_data(const std::string& bytes);

}  // namespace penlight::fuzz
