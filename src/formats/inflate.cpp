#include "formats/inflate.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/shape.h"
#include "formats/untrusted.h"

namespace penlight::formats {
namespace {

constexpr int kLongestCode = 15;
constexpr uint32_t kEndOfBlock = 256;
/// Two bits can stand for a match of 258 bytes.
constexpr uint64_t kBestRatio = 1032;

void check(bool condition) { expect_valid(condition, "the compressed data is damaged"); }

/// Bits come from the low end of each byte.
class Bits {
 public:
  explicit Bits(std::span<const std::byte> bytes) : bytes_(bytes) {}

  /// Past the end, the bits are zero.
  uint32_t peek(int count) {
    for (; held_ < count && next_ < bytes_.size(); held_ += 8) {
      window_ |= static_cast<uint32_t>(bytes_[next_++]) << held_;
    }
    return window_ & ((1U << count) - 1);
  }

  uint32_t take(int count) {
    const uint32_t bits = peek(count);
    check(count <= held_);
    window_ >>= count;
    held_ -= count;
    return bits;
  }

  void skip_to_byte() { take(held_ % 8); }

 private:
  std::span<const std::byte> bytes_;
  size_t next_ = 0;
  uint32_t window_ = 0;
  int held_ = 0;
};

/// A canonical Huffman code: shorter codes come first, and those of one length follow the symbols.
class Code {
 public:
  explicit Code(std::span<const uint8_t> lengths) {
    for (int length = 1; length <= kLongestCode; ++length) {
      for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
        if (lengths[symbol] != length) continue;
        symbols_.push_back(static_cast<uint16_t>(symbol));
        ++counts_[length];
      }
    }
  }

  uint32_t decode(Bits& bits) const {
    uint32_t ahead = bits.peek(kLongestCode);
    uint32_t rank = 0;  // among the prefixes of this length that no shorter code has taken
    size_t shorter = 0;
    for (int length = 1; length <= kLongestCode; ++length, ahead >>= 1) {
      rank = 2 * rank + (ahead & 1);
      if (rank < counts_[length]) {
        bits.take(length);
        return symbols_[shorter + rank];
      }
      rank -= counts_[length];
      shorter += counts_[length];
    }
    fail(ErrorCode::invalid_file, "the compressed data is damaged");
  }

 private:
  std::array<uint32_t, kLongestCode + 1> counts_{};
  std::vector<uint16_t> symbols_;
};

struct Codes {
  Code literals;  // and the lengths of matches
  Code distances;
};

Codes fixed_codes() {
  std::vector<uint8_t> literals(288, 8);
  std::fill(literals.begin() + 144, literals.begin() + 256, 9);
  std::fill(literals.begin() + 256, literals.begin() + 280, 7);
  return {Code(literals), Code(std::vector<uint8_t>(30, 5))};
}

/// The lengths of both codes are run-length encoded, with a third code.
Codes read_codes(Bits& bits) {
  constexpr std::array<uint8_t, 19> kOrder = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                              11, 4,  12, 3, 13, 2, 14, 1, 15};
  const size_t literal_count = 257 + bits.take(5);
  const size_t total = literal_count + 1 + bits.take(5);
  std::array<uint8_t, kOrder.size()> run_lengths{};
  for (const uint8_t symbol : std::span(kOrder).first(4 + bits.take(4))) {
    run_lengths[symbol] = static_cast<uint8_t>(bits.take(3));
  }
  const Code runs(run_lengths);
  std::vector<uint8_t> lengths;
  while (lengths.size() < total) {
    const uint32_t symbol = runs.decode(bits);
    if (symbol < 16) {
      lengths.push_back(static_cast<uint8_t>(symbol));
    } else if (symbol == 16) {
      check(!lengths.empty());
      const uint8_t previous = lengths.back();
      lengths.insert(lengths.end(), 3 + bits.take(2), previous);
    } else {
      lengths.insert(lengths.end(), symbol == 17 ? 3 + bits.take(3) : 11 + bits.take(7), 0);
    }
  }
  check(lengths.size() == total);
  const std::span<const uint8_t> all = lengths;
  return {Code(all.first(literal_count)), Code(all.subspan(literal_count))};
}

/// Lengths and distances are small floating-point numbers: the symbol holds an exponent and the
/// first `precision` bits after the leading 1, and the stream holds the rest.
uint32_t read_magnitude(Bits& bits, uint32_t symbol, int precision) {
  const uint32_t group = 1U << precision;
  if (symbol < group) return symbol;
  const int extra = static_cast<int>(symbol / group) - 1;
  return ((group + symbol % group) << extra) + bits.take(extra);
}

class Inflater {
 public:
  Inflater(const Buffer& stream, const Buffer& target) : bits_(stream.bytes()), target_(target) {}

  void run() {
    const Codes fixed = fixed_codes();
    for (bool last = false; !last;) {
      last = bits_.take(1) != 0;
      const uint32_t kind = bits_.take(2);
      check(kind < 3);
      if (kind == 0) stored_block();
      if (kind == 1) coded_block(fixed);
      if (kind == 2) coded_block(read_codes(bits_));
    }
    check(written_ == target_.size());
  }

 private:
  void put(std::byte byte) {
    check(written_ < target_.size());
    target_.data()[written_++] = byte;
  }

  void stored_block() {
    bits_.skip_to_byte();
    const uint32_t length = bits_.take(16);
    check((length ^ bits_.take(16)) == 0xffff);
    for (uint32_t i = 0; i < length; ++i) put(static_cast<std::byte>(bits_.take(8)));
  }

  void coded_block(const Codes& codes) {
    for (uint32_t symbol = 0; (symbol = codes.literals.decode(bits_)) != kEndOfBlock;) {
      if (symbol < kEndOfBlock) {
        put(static_cast<std::byte>(symbol));
        continue;
      }
      const uint32_t length = symbol == 285 ? 258 : 3 + read_magnitude(bits_, symbol - 257, 2);
      const uint32_t distance = 1 + read_magnitude(bits_, codes.distances.decode(bits_), 1);
      check(symbol <= 285 && distance <= written_);
      for (uint32_t i = 0; i < length; ++i) put(target_.data()[written_ - distance]);
    }
  }

  Bits bits_;
  Buffer target_;
  size_t written_ = 0;
};

}  // namespace

Buffer inflate(const Buffer& stream, uint64_t size) {
  check(size / kBestRatio <= stream.size());
  const Buffer target =
      Buffer::allocate(byte_count(DType::uint8, Shape{static_cast<int64_t>(size)}));
  Inflater(stream, target).run();
  return target;
}

}  // namespace penlight::formats
