// Offsets within records are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "formats/zip.h"

#include <algorithm>
#include <array>

#include "formats/inflate.h"

namespace penlight::formats {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryHeader = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr size_t kEndSize = 22;
constexpr size_t kLocatorSize = 20;
constexpr size_t kLongestComment = 0xffff;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;

/// The end record is followed only by a comment.
size_t find_end(const Buffer& bytes) {
  for (size_t back = kEndSize; back <= std::min(bytes.size(), kEndSize + kLongestComment); ++back) {
    if (has_tag(bytes, bytes.size() - back, kEnd)) return bytes.size() - back;
  }
  fail(ErrorCode::invalid_file, "the zip archive has no directory; the file is cut short");
}

Buffer find_directory(const Buffer& bytes) {
  const size_t end = find_end(bytes);
  if (end < kLocatorSize || !has_tag(bytes, end - kLocatorSize, kEnd64Locator)) {
    return bytes.slice(number_at<uint32_t>(bytes, end + 16), number_at<uint32_t>(bytes, end + 12));
  }
  const Buffer record = tail(bytes, number_at<uint64_t>(bytes, end - kLocatorSize + 8));
  expect_valid(has_tag(record, 0, kEnd64), "the zip archive's directory is damaged");
  return bytes.slice(number_at<uint64_t>(record, 48), number_at<uint64_t>(record, 40));
}

/// The extra field that holds, in order, each of an entry's numbers that 32 bits cannot.
Buffer find_wide_numbers(Buffer fields) {
  while (fields.size() >= 4) {
    const Buffer field = fields.slice(4, number_at<uint16_t>(fields, 2));
    if (number_at<uint16_t>(fields, 0) == 1) return field;
    fields = tail(fields, 4 + field.size());
  }
  return {};
}

}  // namespace

uint32_t crc32(const Buffer& bytes) {
  static constexpr std::array<uint32_t, 256> kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      uint32_t rest = byte;
      for (int bit = 0; bit < 8; ++bit) rest = (rest >> 1) ^ ((rest & 1) * 0xedb88320);
      table[byte] = rest;
    }
    return table;
  }();
  uint32_t rest = ~0U;
  for (const std::byte byte : bytes.bytes()) {
    rest = (rest >> 8) ^ kTable[(rest ^ static_cast<uint32_t>(byte)) & 0xff];
  }
  return ~rest;
}

bool is_zip(const Buffer& bytes) { return has_tag(bytes, 0, kLocalHeader); }

Zip::Zip(Buffer bytes) : bytes_(std::move(bytes)), inflated_(tensor_allowance(bytes_.size())) {
  for (Buffer directory = find_directory(bytes_); directory.size() > 0;) {
    directory = add_entry(directory);
  }
}

Buffer Zip::add_entry(const Buffer& directory) {
  constexpr size_t kHeaderSize = 46;
  expect_valid(has_tag(directory, 0, kDirectoryHeader), "the zip archive's directory is damaged");
  Entry entry = {.flags = number_at<uint16_t>(directory, 8),
                 .method = number_at<uint16_t>(directory, 10),
                 .checksum = number_at<uint32_t>(directory, 16),
                 .packed_size = number_at<uint32_t>(directory, 20),
                 .size = number_at<uint32_t>(directory, 24),
                 .header_offset = number_at<uint32_t>(directory, 42)};
  std::string name(characters(directory.slice(kHeaderSize, number_at<uint16_t>(directory, 28))));
  const Buffer extra =
      directory.slice(kHeaderSize + name.size(), number_at<uint16_t>(directory, 30));
  uint64_t next_wide = 0;
  for (uint64_t* number : {&entry.size, &entry.packed_size, &entry.header_offset}) {
    if (*number != 0xffffffff) continue;
    *number = number_at<uint64_t>(find_wide_numbers(extra), 8 * next_wide++);
  }
  const size_t size = kHeaderSize + name.size() + extra.size() + number_at<uint16_t>(directory, 32);
  std::ranges::replace(name, '\\', '/');  // as some archivers on Windows write it
  entries_[name] = entry;
  return tail(directory, size);
}

std::vector<std::string_view> Zip::names() const {
  std::vector<std::string_view> names;
  names.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

std::optional<std::string> Zip::folder_of(std::string_view path) const {
  for (std::string_view name : names()) {
    if (!name.ends_with(path)) continue;
    name.remove_suffix(path.size());
    if (name.empty() || name.ends_with('/')) return std::string(name);
  }
  return std::nullopt;
}

Buffer Zip::read(const std::string& name) try {
  const auto found = entries_.find(name);
  expect_valid(found != entries_.end(), "the archive has no such entry");
  Entry& entry = found->second;
  if (!entry.contents) entry.contents = extract(entry);
  return *entry.contents;
} catch (const Failure& failure) {
  throw failure.within(name);
}

Buffer Zip::extract(const Entry& entry) {
  require((entry.flags & 1) == 0, ErrorCode::unsupported, "the entry is encrypted");
  require(entry.method == kStored || entry.method == kDeflated, ErrorCode::unsupported,
          "the entry has compression method ", entry.method, "; zip it as stored or deflated");
  // The local header has an extra field of its own, which is where PyTorch puts its padding.
  const Buffer local = tail(bytes_, entry.header_offset);
  expect_valid(has_tag(local, 0, kLocalHeader), "the entry's header is damaged");
  const Buffer packed = local.slice(
      30 + number_at<uint16_t>(local, 26) + number_at<uint16_t>(local, 28), entry.packed_size);
  if (entry.method == kStored) return packed;
  inflated_.spend(entry.size);
  const Buffer contents = inflate(packed, entry.size);
  expect_valid(crc32(contents) == entry.checksum, "the checksum is wrong; the file is damaged");
  return contents;
}

}  // namespace penlight::formats
