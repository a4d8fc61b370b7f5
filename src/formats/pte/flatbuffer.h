// FlatBuffers, read by field number. The verifier checks each thing just before it is read.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "core/buffer.h"

namespace penlight::formats::pte {

/// A field's position in its table's declaration. A union takes two: its tag, then its table.
using Field = uint16_t;

/// An absent table has every field at its default, which is zero or empty in these schemas.
/// Every method throws `invalid_file` for what does not lie within the buffer.
class Table {
 public:
  Table() = default;
  static Table root(const Buffer& bytes);

  explicit operator bool() const { return source_ != nullptr; }

  template <class Number>
  Number number(Field field) const {
    Number number{};
    if (const std::byte* bytes = scalar(field, sizeof number)) {
      std::memcpy(&number, bytes, sizeof number);
    }
    return number;
  }

  /// A vector of `Number`, widened.
  template <class Number, class Wide = int64_t>
  std::vector<Wide> numbers(Field field) const {
    const Buffer bytes = list(field, sizeof(Number));
    std::vector<Wide> result(bytes.size() / sizeof(Number));
    for (size_t i = 0; i < result.size(); ++i) {
      Number number;
      std::memcpy(&number, bytes.data() + i * sizeof number, sizeof number);
      result[i] = static_cast<Wide>(number);
    }
    return result;
  }

  /// Lives as long as any table of the buffer.
  std::string_view string(Field field) const;
  Buffer bytes(Field field) const { return vector(field, 1); }
  Table table(Field field) const;
  std::vector<Table> tables(Field field) const;

  /// Of a union.
  uint8_t tag(Field field) const { return number<uint8_t>(field); }
  Table choice(Field field) const { return table(field + 1); }

 private:
  struct Source;

  Table(std::shared_ptr<Source> source, size_t position);

  /// The field's position in the buffer; 0 if it is absent.
  size_t locate(Field field) const;
  const std::byte* scalar(Field field, size_t size) const;
  Buffer vector(Field field, size_t item_size) const;
  /// A vector that the caller goes through, which counts against the buffer's allowance.
  Buffer list(Field field, size_t item_size) const;

  std::shared_ptr<Source> source_;
  size_t position_ = 0;
};

}  // namespace penlight::formats::pte
