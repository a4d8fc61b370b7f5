#include "formats/safetensors.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/file.h"
#include "formats/json.h"
#include "formats/untrusted.h"

namespace penlight::formats {
namespace {

/// In the order of DType.
constexpr std::array<std::string_view, 10> kTypeNames = {"BOOL", "U8",  "I8",   "I16", "I32",
                                                         "I64",  "F16", "BF16", "F32", "F64"};
constexpr std::string_view kMetadata = "__metadata__";
/// The header follows its own length.
constexpr size_t kJsonStart = sizeof(uint64_t);

core::Tensor read_tensor(const Json& entry, const Buffer& data, Allowance& unclaimed) try {
  const auto* const type = std::ranges::find(kTypeNames, entry["dtype"].string());
  require(type != kTypeNames.end(), ErrorCode::unsupported, "type ", entry["dtype"].string(),
          " is not supported");
  const auto dtype = static_cast<DType>(type - kTypeNames.begin());
  Shape shape;
  for (const Json& size : entry["shape"].items()) shape.push_back(size.integer());
  const std::span<const Json> offsets = entry["data_offsets"].items();
  expect_valid(offsets.size() == 2, "expected 2 offsets, but found ", offsets.size());
  const auto begin = static_cast<uint64_t>(offsets[0].integer());
  const Buffer bytes = data.slice(begin, static_cast<uint64_t>(offsets[1].integer()) - begin);
  expect_valid(bytes.size() == byte_count(dtype, shape), "shape ", shape, " takes ",
               byte_count(dtype, shape), " bytes, but the file gives it ", bytes.size());
  unclaimed.spend(bytes.size());
  return {dtype, shape, bytes};
} catch (const Failure& failure) {
  throw failure.within(text("tensor '", entry.key(), "'"));
}

std::string metadata_entry(const std::map<std::string, std::string>& metadata) {
  std::string members;
  for (const auto& [key, value] : metadata) {
    members += text(members.empty() ? "" : ",", json_string(key), ":", json_string(value));
  }
  return text(json_string(kMetadata), ":{", members, "}");
}

}  // namespace

bool is_safetensors(const Buffer& bytes) {
  // The format limits a header to 100 MB, so the high half of its length is zero.
  return has_tag(bytes, kJsonStart, "{") && number_at<uint32_t>(bytes, 4) == 0;
}

TensorFile read_safetensors(const Buffer& bytes) {
  const Buffer header = bytes.slice(kJsonStart, number_at<uint64_t>(bytes, 0));
  const Buffer data = tail(bytes, kJsonStart + header.size());
  const JsonDocument document(characters(header));
  document.root().index();  // refuses a name that comes twice

  TensorFile contents;
  Allowance unclaimed(data.size(), "bytes that it holds: its tensors overlap");
  for (const Json& entry : document.root().items()) {
    if (entry.key() == kMetadata) continue;
    contents.tensors.push_back({std::string(entry.key()), read_tensor(entry, data, unclaimed)});
  }
  if (const Json* metadata = document.root().find(kMetadata)) {
    for (const Json& item : metadata->items()) contents.metadata.emplace(item.key(), item.string());
  }
  return contents;
}

void write_safetensors(const std::string& path, const TensorFile& contents) {
  // The format allows no gaps, so wider elements go first, and every tensor is then aligned.
  std::vector<Buffer> parts(2);
  std::vector<uint64_t> offsets(contents.tensors.size());
  uint64_t end = 0;
  for (const size_t width : {8, 4, 2, 1}) {
    for (size_t i = 0; i < offsets.size(); ++i) {
      const core::Tensor& tensor = contents.tensors[i].tensor;
      if (element_size(tensor.dtype()) != width) continue;
      offsets[i] = end;
      end += tensor.byte_size();
      parts.push_back(tensor.buffer());
    }
  }

  std::string header = contents.metadata.empty() ? "" : metadata_entry(contents.metadata);
  std::set<std::string_view> names = {kMetadata};
  for (size_t i = 0; i < offsets.size(); ++i) {
    const auto& [name, tensor] = contents.tensors[i];
    require(names.insert(name).second, ErrorCode::invalid_argument, path, ": the name '", name,
            "' is taken");
    header += text(header.empty() ? "" : ",", json_string(name), R"(:{"dtype":")",
                   kTypeNames[static_cast<size_t>(tensor.dtype())], R"(","shape":)", tensor.shape(),
                   R"(,"data_offsets":[)", offsets[i], ",", offsets[i] + tensor.byte_size(), "]}");
  }
  header = text("{", header, "}");
  header.append(-(kJsonStart + header.size()) % kAlignment, ' ');

  const uint64_t header_size = header.size();
  parts[0] = Buffer(&header_size, sizeof header_size);
  parts[1] = Buffer(header.data(), header.size());
  write_file(path, parts);
}

}  // namespace penlight::formats
