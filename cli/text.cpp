#include "text.h"

#include <cstdarg>
#include <cstdio>

namespace penlight::cli {

void append(std::string& message, std::span<const int64_t> shape) {
  message += '[';
  for (size_t i = 0; i < shape.size(); ++i) message += text(i > 0 ? ", " : "", shape[i]);
  message += ']';
}

void append(std::string& message, const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 8;
  for (size_t i = 0; i < names.size() && i < kMostShown; ++i) {
    message += text(i > 0 ? ", '" : "'", names[i], "'");
  }
  if (names.size() > kMostShown) message += text(" and ", names.size() - kMostShown, " more");
}

std::string formatted(const char* format, ...) {
  char words[512];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(words, sizeof words, format, arguments);
  va_end(arguments);
  return words;
}

std::string lower_case(std::string_view words) {
  std::string lower(words);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

size_t character_length(std::string_view words) {
  const auto lead = static_cast<uint8_t>(words[0]);
  if (lead < 0x80) return 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || words.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto byte = static_cast<uint8_t>(words[i]);
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr uint32_t kSmallestOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kSmallestOfLength[length] || code > 0x10ffff || surrogate ? 0 : length;
}

std::string printable(std::string_view words) {
  std::string shown;
  while (!words.empty()) {
    const size_t length = character_length(words);
    const auto lead = static_cast<uint8_t>(words[0]);
    // U+0080 to U+009F are control characters too.
    const bool high_control = length == 2 && lead == 0xc2 && static_cast<uint8_t>(words[1]) < 0xa0;
    const bool escaped = length == 0 || lead < 0x20 || lead == 0x7f || high_control;
    shown += escaped ? formatted("\\x%02x", lead) : words.substr(0, length);
    words.remove_prefix(escaped ? 1 : length);
  }
  return shown;
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return text(bytes, " B");
  const double kib = static_cast<double>(bytes) / 1024;
  return kib < 1024 ? formatted("%.1f KiB", kib) : formatted("%.1f MiB", kib / 1024);
}

}  // namespace penlight::cli
