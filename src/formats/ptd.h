// .ptd: the file in which ExecuTorch keeps weights outside a program.
#pragma once

#include <span>
#include <string>

#include "core/buffer.h"
#include "formats/program.h"
#include "formats/tensor_file.h"

namespace penlight::formats {

bool is_ptd(const Buffer& bytes);

/// An entry with no type, such as a delegate's weight, is read as a vector of uint8.
TensorFile read_ptd(const Buffer& bytes);

/// Writes a state dict, and with it every other weight that `program` keeps outside itself, under
/// the keys and in the memory order that ExecuTorch expects of that program. Atomic and durable.
void write_ptd(const std::string& path, const Program& program,
               std::span<const core::NamedTensor> state);

}  // namespace penlight::formats
