#include "core/buffer.h"

#include <algorithm>
#include <cstdlib>

#include "core/error.h"

namespace penlight {

Buffer Buffer::allocate(size_t size) {
  void* data = nullptr;
  require(posix_memalign(&data, kAlignment, std::max<size_t>(size, 1)) == 0,
          ErrorCode::out_of_memory, "cannot allocate ", size, " bytes");
  return {data, size, std::shared_ptr<void>(data, std::free)};
}

Buffer Buffer::slice(uint64_t offset, uint64_t size) const {
  require(offset <= size_ && size <= size_ - offset, ErrorCode::invalid_file, "expected ", size,
          " bytes at offset ", offset, ", but the data ends at ", size_,
          "; the file is damaged or cut short");
  return {data_ + offset, static_cast<size_t>(size), owner_};
}

}  // namespace penlight
