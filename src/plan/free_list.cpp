#include "plan/free_list.h"

#include <algorithm>
#include <limits>

#include "core/buffer.h"
#include "core/error.h"

namespace penlight::plan {
namespace {

/// Two such arenas still add up without overflow.
constexpr size_t kMaxBytes = std::numeric_limits<ptrdiff_t>::max() / 2;

size_t whole_lines(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

}  // namespace

size_t FreeList::take(size_t bytes) {
  require(bytes <= kMaxBytes - std::min(top_, kMaxBytes), ErrorCode::out_of_memory,
          "a step does not fit this machine's address space");
  bytes = whole_lines(bytes);
  const auto fit = bytes_and_offsets_.lower_bound({bytes, 0});
  if (fit == bytes_and_offsets_.end()) {
    top_ += bytes;
    size_ = std::max(size_, top_);
    return top_ - bytes;
  }
  const auto [room, offset] = *fit;
  remove_hole(bytes_by_offset_.find(offset));
  if (room > bytes) add_hole(offset + bytes, room - bytes);
  return offset;
}

void FreeList::give_back(size_t offset, size_t bytes) {
  size_t end = offset + whole_lines(bytes);
  if (const auto next = bytes_by_offset_.find(end); next != bytes_by_offset_.end()) {
    end += next->second;
    remove_hole(next);
  }
  if (auto previous = bytes_by_offset_.lower_bound(offset); previous != bytes_by_offset_.begin()) {
    --previous;
    if (previous->first + previous->second == offset) {
      offset = previous->first;
      remove_hole(previous);
    }
  }
  if (end == top_) {
    top_ = offset;
  } else {
    add_hole(offset, end - offset);
  }
}

void FreeList::add_hole(size_t offset, size_t bytes) {
  bytes_by_offset_.emplace(offset, bytes);
  bytes_and_offsets_.emplace(bytes, offset);
}

void FreeList::remove_hole(std::map<size_t, size_t>::iterator hole) {
  bytes_and_offsets_.erase({hole->second, hole->first});
  bytes_by_offset_.erase(hole);
}

}  // namespace penlight::plan
