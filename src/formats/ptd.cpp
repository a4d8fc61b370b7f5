#include "formats/ptd.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/file.h"
#include "formats/pte/container.h"
#include "formats/pte/layout.h"
#include "formats/pte/schema.h"

namespace penlight::formats {
namespace {

namespace schema = pte::schema;
using pte::Layout;
using pte::Table;

/// It follows the root offset and the file's tag, within the FlatBuffer.
struct Header {
  std::array<char, 4> tag = {'F', 'H', '0', '1'};
  uint32_t length = sizeof(Header);
  uint64_t flatbuffer_offset = 0;
  uint64_t flatbuffer_size = 0;
  uint64_t segment_base = 0;
  uint64_t segments_size = 0;
};

constexpr size_t kHeaderStart = 8;
/// As ExecuTorch's exporter has it.
constexpr uint64_t kSegmentAlignment = 128;

uint64_t padding_after(uint64_t size) { return -size % kSegmentAlignment; }

Layout read_layout(const Table& table, const Buffer& bytes) {
  if (!table) return {DType::uint8, {static_cast<int64_t>(bytes.size())}};
  return {pte::dtype_of(table.number<int8_t>(schema::layout::kType)),
          table.numbers<int32_t>(schema::layout::kSizes),
          table.numbers<uint8_t>(schema::layout::kOrder)};
}

struct Entry {
  /// The weight that it comes from, for messages.
  std::string_view name;
  /// Absent for a delegate's weight, whose key may stand for tensors of several shapes.
  std::optional<Layout> layout;
  Buffer bytes;
};

/// By key.
using Entries = std::map<std::string_view, Entry>;

/// `weight` is null if the program has none of that name.
void add_entry(Entries& entries, std::string_view name, core::Tensor value, const Weight* weight) {
  std::string_view key = name;
  Axes order;
  if (weight != nullptr) {
    require(value.shape() == weight->value.shape(), ErrorCode::invalid_argument, "'", name,
            "' has shape ", value.shape(), "; the model takes ", weight->value.shape());
    if (!weight->external_key.empty()) key = weight->external_key;
    value = value.converted(weight->value.dtype());
    order = weight->stored_order;
  }
  require(std::ranges::all_of(value.shape(), [](int64_t size) { return size <= INT32_MAX; }),
          ErrorCode::unsupported, "'", name, "' has shape ", value.shape(),
          ", too long for a .ptd");
  const Layout layout(value.dtype(), value.shape(), order);
  const Entry entry{name, key == name ? std::optional(layout) : std::nullopt,
                    value.permuted(layout.order).buffer()};
  const auto [existing, is_new] = entries.emplace(key, entry);
  if (is_new) return;
  require(existing->second.name != name, ErrorCode::invalid_argument, "the name '", name,
          "' is taken");
  require(std::ranges::equal(existing->second.bytes.bytes(), entry.bytes.bytes()),
          ErrorCode::unsupported, "'", existing->second.name, "' and '", name,
          "' were equal at export, so the model reads both from one key, but they now differ; "
          "save them as safetensors");
}

Entries collect_entries(const Program& program, std::span<const core::NamedTensor> state) {
  std::map<std::string_view, const Weight*> weights;
  for (const Method& method : program.methods) {
    for (const Weight& weight : method.weights) {
      for (const std::string& name : weight.names) {
        const Weight*& known = weights[name];
        if (known == nullptr || known->external_key.empty()) known = &weight;
      }
    }
  }
  Entries entries;
  for (const auto& [name, tensor] : state) {
    const auto found = weights.find(name);
    add_entry(entries, name, tensor, found == weights.end() ? nullptr : found->second);
    if (found != weights.end()) weights.erase(found);
  }
  for (const auto& [name, weight] : weights) {
    if (!weight->external_key.empty()) add_entry(entries, name, weight->value, weight);
  }
  return entries;
}

using Offset = flatbuffers::Offset<void>;

flatbuffers::voffset_t slot(pte::Field field) { return flatbuffers::FieldIndexToOffset(field); }

Offset write_layout(flatbuffers::FlatBufferBuilder& builder, const Layout& layout) {
  const auto sizes =
      builder.CreateVectorScalarCast<int32_t>(layout.shape.data(), layout.shape.size());
  const auto order =
      builder.CreateVectorScalarCast<uint8_t>(layout.order.data(), layout.order.size());
  const auto start = builder.StartTable();
  builder.AddElement(slot(schema::layout::kType), pte::scalar_type_of(layout.dtype));
  builder.AddOffset(slot(schema::layout::kSizes), sizes);
  builder.AddOffset(slot(schema::layout::kOrder), order);
  return builder.EndTable(start);
}

/// Gives each entry a segment, in order, and returns where the last one's padding ends.
uint64_t write_index(flatbuffers::FlatBufferBuilder& builder, const Entries& entries) {
  std::vector<Offset> segments;
  std::vector<Offset> names;
  uint64_t end = 0;
  for (const auto& [key, entry] : entries) {
    const auto stored_key = builder.CreateString(key.data(), key.size());
    const Offset layout = entry.layout ? write_layout(builder, *entry.layout) : Offset();
    auto start = builder.StartTable();
    builder.AddOffset(slot(schema::named_data::kKey), stored_key);
    builder.AddElement(slot(schema::named_data::kSegment), static_cast<uint32_t>(segments.size()));
    builder.AddOffset(slot(schema::named_data::kLayout), layout);
    names.emplace_back(builder.EndTable(start));

    start = builder.StartTable();
    builder.AddElement(slot(schema::segment::kOffset), end);
    builder.AddElement(slot(schema::segment::kSize), uint64_t{entry.bytes.size()});
    segments.emplace_back(builder.EndTable(start));
    end += entry.bytes.size() + padding_after(entry.bytes.size());
  }
  const auto segment_list = builder.CreateVector(segments);
  const auto name_list = builder.CreateVector(names);
  const auto start = builder.StartTable();
  builder.AddOffset(slot(schema::flat_tensor::kSegments), segment_list);
  builder.AddOffset(slot(schema::flat_tensor::kNamedData), name_list);
  builder.Finish(Offset(builder.EndTable(start)), "FT01");
  return end;
}

}  // namespace

bool is_ptd(const Buffer& bytes) { return has_tag(bytes, 4, "FT01"); }

TensorFile read_ptd(const Buffer& bytes) {
  expect_valid(has_tag(bytes, kHeaderStart, "FH01"), "the .ptd has no header");
  const auto header = number_at<Header>(bytes, kHeaderStart);
  const Table root = Table::root(bytes.slice(0, header.flatbuffer_offset + header.flatbuffer_size));
  const std::vector<Buffer> segments =
      pte::read_segments(root.tables(schema::flat_tensor::kSegments), bytes, header.segment_base);

  TensorFile contents;
  std::set<std::string_view> keys;
  Allowance tensor_bytes = tensor_allowance(bytes.size());
  for (const Table& entry : root.tables(schema::flat_tensor::kNamedData)) {
    const std::string_view key = entry.string(schema::named_data::kKey);
    try {
      expect_valid(keys.insert(key).second, "the file has it twice");
      const Buffer& segment =
          pte::item_at(segments, entry.number<uint32_t>(schema::named_data::kSegment), "segment");
      const Layout layout = read_layout(entry.table(schema::named_data::kLayout), segment);
      tensor_bytes.spend(segment.size());
      contents.tensors.push_back({std::string(key), layout.read(segment)});
    } catch (const Failure& failure) {
      throw failure.within(text("tensor '", key, "'"));
    }
  }
  return contents;
}

void write_ptd(const std::string& path, const Program& program,
               std::span<const core::NamedTensor> state) {
  const Entries entries = collect_entries(program, state);
  flatbuffers::FlatBufferBuilder builder;
  Header header{.flatbuffer_offset = kHeaderStart + sizeof(Header)};
  header.segments_size = write_index(builder, entries);
  const Buffer index(builder.GetBufferPointer(), builder.GetSize());
  header.flatbuffer_size = index.size() - kHeaderStart;
  const uint64_t index_end = index.size() + sizeof header;
  header.segment_base = index_end + padding_after(index_end);
  // The header goes between the root offset and all that it points to.
  const uint32_t root = number_at<uint32_t>(index, 0) + header.length;

  static constexpr std::array<std::byte, kSegmentAlignment> kZeros{};
  const auto padding = [](uint64_t size) {
    return Buffer(kZeros.data(), static_cast<size_t>(padding_after(size)));
  };
  std::vector<Buffer> parts = {{&root, sizeof root},
                               index.slice(sizeof root, kHeaderStart - sizeof root),
                               {&header, sizeof header},
                               tail(index, kHeaderStart),
                               padding(index_end)};
  for (const auto& [key, entry] : entries) {
    parts.insert(parts.end(), {entry.bytes, padding(entry.bytes.size())});
  }
  write_file(path, parts);
}

}  // namespace penlight::formats
