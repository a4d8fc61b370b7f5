// DEFLATE (RFC 1951), the compression of zip archives.
#pragma once

#include <cstdint>

#include "core/buffer.h"

namespace penlight::formats {

/// Throws `invalid_file` unless the stream is sound and gives exactly `size` bytes.
Buffer inflate(const Buffer& stream, uint64_t size);

}  // namespace penlight::formats
