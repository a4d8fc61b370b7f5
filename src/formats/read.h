// Reads models and weights, whatever their format. A file's content decides, never its name.
//
// Results share the file's bytes, and every failure begins with the file's name.
#pragma once

#include <span>
#include <string>

#include "core/buffer.h"
#include "formats/program.h"
#include "formats/tensor_file.h"

namespace penlight::formats {

struct File {
  /// What messages call the file.
  std::string name;
  Buffer bytes;
};

/// Reads a .pt2 or a .pte. Each data file is a .ptd or safetensors; its tensors supply the weights
/// that the model keeps outside itself, and replace those of the same name that it holds. Later
/// files win. A data file that names no weight of the model is an error.
Program read_program(const File& model, std::span<const File> data = {});

/// Reads a .ptd or safetensors. Tensors come in PyTorch's shape and order.
TensorFile read_tensors(const File& file);

/// The same, as a state dict for one of the program's methods: a delegate's weights get the
/// method's names for them, and those that a .ptd holds for other methods are left out.
std::vector<core::NamedTensor> read_state_dict(const File& file, const Program& program,
                                               const Method& method);

/// The metadata that marks a checkpoint, and gives the version of its format.
inline constexpr const char* kCheckpointKey = "penlight_checkpoint";

}  // namespace penlight::formats
