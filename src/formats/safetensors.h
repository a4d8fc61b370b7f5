// safetensors: a JSON table of names, types, shapes and offsets, then the elements.
#pragma once

#include <string>

#include "core/buffer.h"
#include "formats/tensor_file.h"

namespace penlight::formats {

bool is_safetensors(const Buffer& bytes);
TensorFile read_safetensors(const Buffer& bytes);

/// Atomic and durable. Equal contents give equal bytes. Names and metadata must be UTF-8.
void write_safetensors(const std::string& path, const TensorFile& contents);

}  // namespace penlight::formats
