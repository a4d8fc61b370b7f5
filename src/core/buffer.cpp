#include "core/buffer.h"

#include <algorithm>

#include "core/error.h"
#include "core/platform.h"

namespace penlight {

Buffer Buffer::allocate(size_t size) {
  // Android grants any request, and kills the app when the pages run out.
  static const uint64_t machine = platform::physical_memory();
  require(size <= machine, ErrorCode::out_of_memory, "cannot allocate ", size,
          " bytes: this machine has ", machine);
  const std::shared_ptr<void> memory = platform::allocate(std::max<size_t>(size, 1));
  require(memory != nullptr, ErrorCode::out_of_memory, "cannot allocate ", size, " bytes");
  return {memory.get(), size, memory};
}

Buffer Buffer::mapped(const void* data, size_t size, std::shared_ptr<const void> owner) {
  Buffer buffer(data, size, std::move(owner));
  buffer.is_mapped_ = true;
  return buffer;
}

void Buffer::release_pages() const noexcept {
  if (is_mapped_ && size_ > 0) platform::release_pages(data_, size_);
}

Buffer Buffer::lazy_copy() const { return platform::map_to_write(owner_.get(), bytes()); }

Buffer Buffer::slice(uint64_t offset, uint64_t size) const {
  require(offset <= size_ && size <= size_ - offset, ErrorCode::invalid_file, "expected ", size,
          " bytes at offset ", offset, ", but the data ends at ", size_,
          "; the file is damaged or cut short");
  Buffer part = *this;
  part.data_ += offset;
  part.size_ = static_cast<size_t>(size);
  return part;
}

}  // namespace penlight
