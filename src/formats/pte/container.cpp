#include "formats/pte/container.h"

#include "formats/pte/layout.h"
#include "formats/pte/schema.h"

namespace penlight::formats::pte {
namespace {

// The extended header, which a file with no segments lacks. It lies within the FlatBuffer.
constexpr size_t kHeaderTag = 8;
constexpr size_t kFlatBufferSize = 16;
constexpr size_t kSegmentBase = 24;

bool has_header(const Buffer& file) { return has_tag(file, kHeaderTag, "eh00"); }

Buffer flatbuffer_of(const Buffer& file) {
  return has_header(file) ? file.slice(0, number_at<uint64_t>(file, kFlatBufferSize)) : file;
}

}  // namespace

std::vector<Buffer> read_segments(const std::vector<Table>& list, const Buffer& file,
                                  uint64_t base) {
  std::vector<Buffer> segments;
  for (const Table& segment : list) {
    const auto offset = segment.number<uint64_t>(schema::segment::kOffset);
    const auto size = segment.number<uint64_t>(schema::segment::kSize);
    // An empty segment may start past the end, where padding was left off.
    segments.push_back(size == 0 ? Buffer() : tail(file, base).slice(offset, size));
  }
  return segments;
}

Container::Container(const Buffer& file)
    : tensor_bytes(tensor_allowance(file.size())), program_(Table::root(flatbuffer_of(file))) {
  namespace field = schema::program;
  const uint64_t base = has_header(file) ? number_at<uint64_t>(file, kSegmentBase) : file.size();
  segments_ = read_segments(program_.tables(field::kSegments), file, base);
  constants_ = read_group(program_.table(field::kConstants));
  for (const Table& group : program_.tables(field::kInitialValues)) {
    initial_values_.push_back(read_group(group));
  }
  inline_constants_ = program_.tables(field::kInlineConstants);
  inline_delegates_ = program_.tables(field::kInlineDelegates);
  for (const Table& entry : program_.tables(field::kNamedData)) {
    named_segments_[entry.string(schema::named_data::kKey)] =
        entry.number<uint32_t>(schema::named_data::kSegment);
  }
}

Container::Group Container::read_group(const Table& table) {
  return {table.number<uint32_t>(schema::subsegments::kSegment),
          table.numbers<uint64_t, uint64_t>(schema::subsegments::kOffsets)};
}

Buffer Container::member(const Group& group, int64_t index) const {
  return tail(item_at(segments_, group.segment, "segment"),
              item_at(group.offsets, index, "stored tensor"));
}

Buffer Container::constant(int64_t index) const {
  if (!constants_.offsets.empty()) return member(constants_, index);
  return item_at(inline_constants_, index, "constant").bytes(schema::kContent);
}

Buffer Container::initial_value(int64_t group, int64_t index) const {
  return member(item_at(initial_values_, group, "group of initial values"), index);
}

Buffer Container::delegate_data(const Table& delegate) const {
  const Table reference = delegate.table(schema::delegate::kData);
  const auto index = reference.number<uint32_t>(schema::delegate_data::kIndex);
  if (reference.number<uint8_t>(schema::delegate_data::kInSegment) != 0) {
    return item_at(segments_, index, "segment");
  }
  return item_at(inline_delegates_, index, "delegate's data").bytes(schema::kContent);
}

std::optional<Buffer> Container::named_data(std::string_view key) const {
  const auto found = named_segments_.find(key);
  if (found == named_segments_.end()) return std::nullopt;
  return item_at(segments_, found->second, "segment");
}

}  // namespace penlight::formats::pte
