// Gzip files and zip archives.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "files.h"

namespace penlight::cli {

/// The file's bytes, inflated if it is gzipped.
Bytes read_file(const std::string& path);

/// The name and the bytes of each member. Stored members stay where they are mapped.
std::vector<std::pair<std::string, Bytes>> unzip(const Bytes& archive);

/// The little-endian integer of `size` bytes at `offset`. Fails if that is past the end.
uint64_t integer_at(std::string_view bytes, uint64_t offset, size_t size);

}  // namespace penlight::cli
