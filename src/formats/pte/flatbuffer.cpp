#include "formats/pte/flatbuffer.h"

#include <flatbuffers/table.h>
#include <flatbuffers/verifier.h>

#include <algorithm>

#include "formats/untrusted.h"

namespace penlight::formats::pte {
namespace {

/// What follows the first 2 GiB is segments: no offset reaches it.
constexpr size_t kLargest = FLATBUFFERS_MAX_BUFFER_SIZE - 1;

/// The verifier reads offsets in place, and a file within an archive may start anywhere.
Buffer aligned(const Buffer& bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % sizeof(flatbuffers::uoffset_t) == 0) return bytes;
  const Buffer copy = Buffer::allocate(bytes.size());
  std::ranges::copy(bytes.bytes(), copy.data());
  return copy;
}

void verify(bool passed) {
  expect_valid(passed, "the file is damaged or cut short: an offset in its FlatBuffer is wrong");
}

}  // namespace

struct Table::Source {
  explicit Source(const Buffer& whole)
      : bytes(aligned(whole.slice(0, std::min(whole.size(), kLargest)))),
        verifier(at(0), bytes.size(), {.max_tables = UINT32_MAX}),
        reading((uint64_t{1} << 20) + 16 * uint64_t{bytes.size()}, "bytes of lists and names") {}

  const uint8_t* at(size_t position) const {
    return reinterpret_cast<const uint8_t*>(bytes.data()) + position;
  }

  /// Where the offset at this position points.
  size_t follow(size_t position) const {
    const size_t offset = verifier.VerifyOffset(position);
    verify(offset != 0);
    return position + offset;
  }

  Buffer bytes;
  flatbuffers::Verifier verifier;
  /// Many tables may point at one long list, so reading can cost far more than the buffer's size.
  Allowance reading;
};

Table::Table(std::shared_ptr<Source> source, size_t position)
    : source_(std::move(source)), position_(position) {
  verify(source_->verifier.VerifyTableStart(source_->at(position)));
  source_->verifier.EndTable();
}

Table Table::root(const Buffer& bytes) {
  const auto source = std::make_shared<Source>(bytes);
  return {source, source->follow(0)};
}

size_t Table::locate(Field field) const {
  if (source_ == nullptr) return 0;
  // A vtable starts with its own size and its table's.
  const auto entry =
      static_cast<flatbuffers::voffset_t>((2 + field) * sizeof(flatbuffers::voffset_t));
  const auto* table = reinterpret_cast<const flatbuffers::Table*>(source_->at(position_));
  const size_t offset = table->GetOptionalFieldOffset(entry);
  return offset == 0 ? 0 : position_ + offset;
}

const std::byte* Table::scalar(Field field, size_t size) const {
  const size_t position = locate(field);
  if (position == 0) return nullptr;
  verify(source_->verifier.Verify(position, size));
  return source_->bytes.data() + position;
}

Buffer Table::vector(Field field, size_t item_size) const {
  const size_t position = locate(field);
  if (position == 0) return {};
  const size_t start = source_->follow(position);
  size_t end = 0;
  verify(source_->verifier.VerifyVectorOrString(source_->at(start), item_size, &end));
  const size_t first_item = start + sizeof(flatbuffers::uoffset_t);
  return source_->bytes.slice(first_item, end - first_item);
}

Buffer Table::list(Field field, size_t item_size) const {
  Buffer items = vector(field, item_size);
  if (source_ != nullptr) source_->reading.spend(items.size());
  return items;
}

std::string_view Table::string(Field field) const { return characters(list(field, 1)); }

Table Table::table(Field field) const {
  const size_t position = locate(field);
  return position == 0 ? Table() : Table(source_, source_->follow(position));
}

std::vector<Table> Table::tables(Field field) const {
  const Buffer offsets = list(field, sizeof(flatbuffers::uoffset_t));
  std::vector<Table> items;
  for (size_t i = 0; i < offsets.size(); i += sizeof(flatbuffers::uoffset_t)) {
    const auto position = static_cast<size_t>(offsets.data() - source_->bytes.data()) + i;
    items.push_back({source_, source_->follow(position)});
  }
  return items;
}

}  // namespace penlight::formats::pte
