#include "core/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "core/error.h"

namespace penlight {

Buffer Buffer::allocate(size_t size) {
  // Android grants any request, and kills the app when the pages run out.
  static const uint64_t machine = uint64_t{1} * sysconf(_SC_PHYS_PAGES) * getpagesize();
  require(size <= machine, ErrorCode::out_of_memory, "cannot allocate ", size,
          " bytes: this machine has ", machine);
  // Huge pages spare most of the page faults and TLB misses, where the system grants them.
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool is_huge = size >= kHugePage;
  void* data = nullptr;
  require(posix_memalign(&data, is_huge ? kHugePage : kAlignment, std::max<size_t>(size, 1)) == 0,
          ErrorCode::out_of_memory, "cannot allocate ", size, " bytes");
#ifdef MADV_HUGEPAGE
  if (is_huge) madvise(data, size - size % kHugePage, MADV_HUGEPAGE);
#endif
  return {data, size, std::shared_ptr<void>(data, std::free)};
}

Buffer Buffer::mapped(const void* data, size_t size, std::shared_ptr<const void> owner) {
  Buffer buffer(data, size, std::move(owner));
  buffer.is_mapped_ = true;
  return buffer;
}

void Buffer::release_pages() const noexcept {
  if (!is_mapped_ || size_ == 0) return;
  const size_t lead = reinterpret_cast<uintptr_t>(data_) % static_cast<size_t>(getpagesize());
  madvise(data_ - lead, lead + size_, MADV_DONTNEED);
}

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
