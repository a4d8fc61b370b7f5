// Zip archives, zip64 included, read in place.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/buffer.h"
#include "formats/untrusted.h"

namespace penlight::formats {

bool is_zip(const Buffer& bytes);
uint32_t crc32(const Buffer& bytes);

class Zip {
 public:
  explicit Zip(Buffer bytes);

  /// Sorted, with "/" between folders.
  std::vector<std::string_view> names() const;
  bool contains(const std::string& name) const { return entries_.contains(name); }

  /// The folder, in any depth, that holds `path`: empty or ending in "/".
  std::optional<std::string> folder_of(std::string_view path) const;

  /// A stored entry shares the archive's bytes. A deflated one is inflated and checked, once.
  Buffer read(const std::string& name);

 private:
  struct Entry {
    uint16_t flags = 0;
    uint16_t method = 0;
    uint32_t checksum = 0;
    uint64_t packed_size = 0;
    uint64_t size = 0;
    uint64_t header_offset = 0;
    std::optional<Buffer> contents;
  };

  /// Adds the entry that starts the directory, and returns the rest of the directory.
  Buffer add_entry(const Buffer& directory);
  Buffer extract(const Entry& entry);

  Buffer bytes_;
  std::map<std::string, Entry> entries_;
  Allowance inflated_;
};

}  // namespace penlight::formats
