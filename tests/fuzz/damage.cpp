#include "fuzz/damage.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <string_view>

namespace penlight::fuzz {
namespace {

constexpr int64_t kEdges[] = {0,  1,   2,     3,       4,         5,         -1,        -2,
                              17, 255, 65536, 1000000, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};

class Damage {
 public:
  Damage(std::string& bytes, uint32_t seed) : bytes_(bytes), random_(seed) {}

  void apply() {
    for (size_t count = 1 + below(5) / 3 + below(9) / 8; count > 0 && !bytes_.empty(); --count) {
      // The graph of a .pt2 is JSON, which hardly any change of a byte leaves valid.
      const size_t kind = below(bytes_.starts_with("PK") ? 40 : 12);
      if (kind < 2) {
        bytes_[below(bytes_.size())] ^= static_cast<char>(1 << below(8));
      } else if (kind < 7) {
        set_integer();
      } else if (kind == 7) {
        bytes_.resize(below(bytes_.size()));
      } else if (kind % 2 == 0) {
        replace(numeral(), std::to_string(edge()));
      } else {
        const std::string other(word());
        replace(word(), other);
      }
    }
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  int64_t edge() { return kEdges[below(std::size(kEdges))]; }

  void set_integer() {
    const size_t width = size_t{1} << below(4);
    const size_t at = below(bytes_.size()) / width * width;
    const int64_t value = edge();
    std::memcpy(&bytes_[at], &value, std::min(width, bytes_.size() - at));
  }

  /// What follows the next `opening` after a random place, for as long as it is among `letters`.
  std::string_view token(std::string_view opening, std::string_view letters) {
    const std::string_view all = bytes_;
    for (size_t at = below(all.size()); (at = all.find_first_of(opening, at)) != all.npos;) {
      const std::string_view rest = all.substr(++at);
      const size_t length = std::min(rest.find_first_not_of(letters), rest.size());
      if (length > 0) return rest.substr(0, length);
    }
    return all.substr(all.size());
  }

  std::string_view numeral() { return token(" ,:[(\n", "-0123456789"); }
  std::string_view word() { return token("\"'", "abcdefghijklmnopqrstuvwxyzBFIT0123456789_.<"); }

  void replace(std::string_view old, std::string fresh) {
    const size_t at = old.data() - bytes_.data();
    const size_t size = bytes_.size();
    const bool keeps_length = bytes_.starts_with("PK");
    bytes_.replace(at, old.size(), fresh);
    if (!keeps_length) return;
    // JSON's spaces, which follow its commas and colons, make up the difference.
    for (size_t space = at; bytes_.size() != size;) {
      space = bytes_.find(' ', space);
      if (space == bytes_.npos) return bytes_.resize(size);
      bytes_.replace(space, 1, bytes_.size() > size ? 0 : 1 + size - bytes_.size(), ' ');
    }
  }

  std::string& bytes_;
  std::mt19937 random_;
};

}  // namespace

std::string damaged(std::string bytes, uint32_t seed) {
  Damage(bytes, seed).apply();
  return bytes;
}

}  // namespace penlight::fuzz
