#include "data/numpy.h"

#include <charconv>
#include <cstring>
#include <optional>

#include "data/compression.h"

namespace penlight::cli {
namespace {

/// What follows `key` in a header such as "{'descr': '<f4', 'fortran_order': False, 'shape':
/// (3,)}".
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t value = header.find_first_not_of(": ", colon);
  if (value == header.npos) fail("the array's header has no '", key, "'");
  return header.substr(value);
}

/// From a code such as "<f4".
std::optional<Encoding> parse_encoding(std::string_view code) {
  using Kind = Encoding::Kind;
  const size_t size = code.size() == 3 ? code[2] - '0' : 0;
  if (size != 1 && size != 2 && size != 4 && size != 8) return std::nullopt;
  const bool big_endian = code[0] == '>' && size > 1;
  if (code[1] == 'u' || code[1] == 'b') return Encoding{Kind::unsigned_integer, size, big_endian};
  if (code[1] == 'i') return Encoding{Kind::signed_integer, size, big_endian};
  if (code[1] == 'f' && size > 1) return Encoding{Kind::floating, size, big_endian};
  return std::nullopt;
}

Shape parse_shape(std::string_view tuple) {
  constexpr size_t kMostDimensions = 64;  // as in NumPy
  tuple = tuple.substr(0, tuple.find(')'));
  Shape shape;
  for (size_t at = 0; (at = tuple.find_first_not_of("(, L", at)) != tuple.npos;) {
    const auto [end, error] =
        std::from_chars(tuple.data() + at, tuple.data() + tuple.size(), shape.emplace_back());
    if (error != std::errc() || shape.size() > kMostDimensions) {
      fail("the array's header has a damaged shape");
    }
    at = end - tuple.data();
  }
  return shape;
}

/// Makes `column`, whose bytes are in column-major order, gather each sample as it is asked for.
void read_as_column_major(Column& column, const Bytes& bytes) {
  const size_t size = column.encoding.size;
  const int64_t count = element_count(std::span(column.shape).subspan(1));
  column.sample = [bytes, size, count, shape = column.shape,
                   gathered = std::string()](int64_t index) mutable {
    gathered.resize(count * size);
    for (int64_t element = 0; element < count; ++element) {
      int64_t rest = element;
      int64_t source = 0;
      for (size_t axis = shape.size() - 1; axis > 0; --axis) {
        source = source * shape[axis] + rest % shape[axis];
        rest /= shape[axis];
      }
      std::memcpy(&gathered[element * size], &bytes.view[(source * shape[0] + index) * size], size);
    }
    return gathered.c_str();
  };
}

}  // namespace

Column read_npy(std::string name, const Bytes& bytes) {
  if (!bytes.view.starts_with(kNpyMagic)) fail("'", name, "' is not a NumPy array");
  const size_t length_size = integer_at(bytes.view, 6, 1) == 1 ? 2 : 4;
  const uint64_t length = integer_at(bytes.view, 8, length_size);
  const std::string_view rest = bytes.view.substr(8 + length_size);
  if (length > rest.size()) fail("the file is cut short");
  const std::string_view header = rest.substr(0, length);
  const Bytes elements{rest.substr(length), bytes.owner};

  const std::string_view type = after_key(header, "descr");
  const std::string_view code = type.substr(1, type.find_first_of("'\"", 1) - 1);
  const std::optional<Encoding> encoding = parse_encoding(code);
  if (!encoding) {
    const std::string found = type[0] == '[' ? "records" : text("NumPy type '", code, "'");
    return {
        .name = name,
        .refusal = text("'", name, "' holds ", found, "; expected booleans, integers or floats")};
  }
  Column column =
      dense_column(std::move(name), *encoding, parse_shape(after_key(header, "shape")), elements);
  if (after_key(header, "fortran_order").starts_with("True") && column.shape.size() > 1) {
    read_as_column_major(column, elements);
  }
  return column;
}

Table read_npz(const Bytes& bytes) {
  Table table;
  for (const auto& [name, member] : unzip(bytes)) {
    if (extension(name) != ".npy" || stem(name).starts_with("._")) continue;  // macOS's notes
    table.columns.push_back(read_npy(stem(name), member));
  }
  if (table.columns.empty()) {
    fail("this zip archive holds no NumPy arrays; save a spreadsheet as CSV, or unpack it");
  }
  return table;
}

}  // namespace penlight::cli
