#include "fuzz/damage.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <vector>

namespace penlight::fuzz {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr int64_t kEdges[] = {0,         1,         2,         3,         4,         5,
                              -1,        -2,        17,        255,       65536,     1000000,
                              1LL << 32, 1LL << 40, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};

/// `old` lies in `words`; `fresh` may.
void replace(std::string& words, std::string_view old, std::string_view fresh) {
  words.replace(old.data() - words.data(), old.size(), std::string(fresh));
}

/// The JSON value that starts the text: up to a comma or a bracket that is not its own.
std::string_view first_value(std::string_view rest) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < rest.size(); ++i) {
    const char letter = rest[i];
    if (letter == '\\') ++i;
    if (letter == '"') quoted = !quoted;
    if (quoted) continue;
    if (letter == '[' || letter == '{') ++depth;
    const bool closes = letter == ']' || letter == '}';
    if (depth == 0 && (closes || letter == ',')) return rest.substr(0, i);
    if (closes) --depth;
  }
  return rest;
}

}  // namespace

int64_t Damage::integer_near(int64_t old) {
  if (one_in(2)) return kEdges[below(std::size(kEdges))];
  return static_cast<int64_t>(static_cast<uint64_t>(old) + below(7) - 3);
}

void Damage::in_place(std::span<char> bytes) {
  if (bytes.empty()) return;
  if (mutator_ != nullptr && one_in(3)) {
    const std::span<char> rest = bytes.subspan(below(bytes.size()));
    const size_t size = std::min(rest.size(), size_t{4} << below(8));
    std::string window(rest.data(), size);
    if (mutator_(window.data(), size, size) == size) window.copy(rest.data(), size);
  } else if (one_in(4)) {
    char& byte = bytes[below(bytes.size())];
    byte = static_cast<char>(byte ^ 1 << below(8));
  } else {
    const size_t width = size_t{1} << below(4);
    const std::span<char> rest = bytes.subspan(below(bytes.size()) / width * width);
    int64_t value = 0;
    std::memcpy(&value, rest.data(), std::min(width, rest.size()));
    value = integer_near(value);
    std::memcpy(rest.data(), &value, std::min(width, rest.size()));
  }
}

void Damage::anyhow(std::string& bytes) {
  if (mutator_ != nullptr) {
    const size_t size = bytes.size();
    bytes.resize(size + 64);
    bytes.resize(mutator_(bytes.data(), size, bytes.size()));
  } else if (one_in(3)) {
    bytes.resize(below(bytes.size()));
  } else {
    in_place(bytes);
  }
}

/// What follows the next `opening` after a random place, for as long as it is among `letters`.
std::string_view Damage::token(std::string_view words, std::string_view opening,
                               std::string_view letters) {
  for (size_t at = below(words.size()); (at = words.find_first_of(opening, at)) != kNowhere;) {
    const std::string_view rest = words.substr(++at);
    const size_t length = std::min(rest.find_first_not_of(letters), rest.size());
    if (length > 0) return rest.substr(0, length);
  }
  return words.substr(words.size());
}

void Damage::change_numeral(std::string& words) {
  const std::string_view old = token(words, " ,;:[(\n", "-0123456789");
  int64_t value = 0;
  std::from_chars(old.data(), old.data() + old.size(), value);
  if (!old.empty()) replace(words, old, std::to_string(integer_near(value)));
}

void Damage::text(std::string& words) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzBFIT0123456789_.<>|";
  if (one_in(2)) return change_numeral(words);
  const std::string_view fresh = token(words, "\"'", kLetters);
  replace(words, token(words, "\"'", kLetters), fresh);
}

/// Gives a member the value of another that has the same key.
void Damage::change_member(std::string& document, std::string_view donor) {
  const std::string_view all = document;
  const size_t end = all.find("\":", below(all.size()));
  if (end == kNowhere || end == 0) return;
  const size_t start = std::min(all.rfind('"', end - 1), end);
  const std::string_view key = all.substr(start, end + 2 - start);
  const std::string_view source = donor.empty() ? all : donor;
  const size_t other = std::min(source.find(key, below(source.size())), source.rfind(key));
  if (other == kNowhere) return;
  replace(document, first_value(all.substr(end + 2)),
          first_value(source.substr(other + key.size())));
}

/// Drops or repeats an item.
void Damage::change_list(std::string& document) {
  const std::string_view all = document;
  const size_t start = all.find('[', below(all.size()));
  if (start == kNowhere) return;
  std::vector<std::string_view> items;
  size_t end = start;
  do {
    end += 1 + items.emplace_back(first_value(all.substr(end + 1))).size();
  } while (end < all.size() && all[end] == ',');
  const std::string_view chosen = items[below(items.size())];
  const auto place = items.begin() + static_cast<ptrdiff_t>(below(items.size()));
  one_in(2) ? items.erase(place) : items.insert(place, chosen);
  std::string list;
  for (const std::string_view item : items) list.append(list.empty() ? "" : ",").append(item);
  replace(document, all.substr(start + 1, end - start - 1), list);
}

void Damage::json(std::string& document, std::string_view donor) {
  const size_t kind = below(8);
  if (kind < 3) return change_member(document, donor);
  if (kind < 6) return change_numeral(document);
  return kind == 6 ? change_list(document) : text(document);
}

}  // namespace penlight::fuzz
