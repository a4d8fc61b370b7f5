#include "data/idx.h"

#include "data/compression.h"

namespace penlight::cli {
namespace {

Encoding idx_encoding(uint64_t code) {
  using Kind = Encoding::Kind;
  switch (code) {
    case 0x08:
      return kByte;
    case 0x09:
      return {Kind::signed_integer, 1};
    case 0x0b:
      return {Kind::signed_integer, 2, true};
    case 0x0c:
      return {Kind::signed_integer, 4, true};
    case 0x0d:
      return {Kind::floating, 4, true};
    case 0x0e:
      return {Kind::floating, 8, true};
    default:
      fail("not an IDX file: there is no element type ", code);
  }
}

/// Two zero bytes, the element type, the rank, big-endian 32-bit sizes, and then the elements.
Column read_idx(std::string name, const Bytes& bytes) {
  if (integer_at(bytes.view, 0, 2) != 0) fail("not an IDX file");
  const Encoding encoding = idx_encoding(integer_at(bytes.view, 2, 1));
  Shape shape(integer_at(bytes.view, 3, 1));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = __builtin_bswap32(integer_at(bytes.view, 4 + 4 * axis, 4));
  }
  const Bytes elements{bytes.view.substr(4 + 4 * shape.size()), bytes.owner};
  return dense_column(std::move(name), encoding, std::move(shape), elements);
}

/// Reads "train-images-idx3-ubyte", also spelt "train-images.idx3-ubyte", or its ".gz".
std::optional<Column> find_idx(const std::string& folder, std::string_view prefix,
                               const std::string& content) {
  for (const std::string& name : list_folder(folder)) {
    const std::string lower = lower_case(name);
    const std::string path = text(folder, "/", name);
    if (!lower.starts_with(text(prefix, "-", content)) || lower.find("idx") == lower.npos ||
        is_folder(path)) {
      continue;
    }
    const Bytes bytes = read_file(path);
    return reading(path, [&] { return read_idx(content, bytes); });
  }
  return std::nullopt;
}

}  // namespace

std::optional<Table> read_idx_folder(const std::string& folder, std::string_view prefix) {
  std::optional<Column> images = find_idx(folder, prefix, "images");
  if (!images) return std::nullopt;
  images->pixels = images->encoding == kByte;
  Table table{.columns = {*images}, .positional = true};
  if (const auto labels = find_idx(folder, prefix, "labels")) table.columns.push_back(*labels);
  return table;
}

}  // namespace penlight::cli
