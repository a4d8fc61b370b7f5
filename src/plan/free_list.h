// Hands out ranges of an arena that grows as needed.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace penlight::plan {

class FreeList {
 public:
  /// The offset of the smallest free range that fits. Ranges are whole cache lines.
  size_t take(size_t bytes);
  void give_back(size_t offset, size_t bytes);

  /// The highest end that any range has had.
  size_t size() const { return size_; }

 private:
  void add_hole(size_t offset, size_t bytes);
  void remove_hole(std::map<size_t, size_t>::iterator hole);

  std::map<size_t, size_t> bytes_by_offset_;
  std::set<std::pair<size_t, size_t>> bytes_and_offsets_;
  /// Everything from here on is free.
  size_t top_ = 0;
  size_t size_ = 0;
};

}  // namespace penlight::plan
