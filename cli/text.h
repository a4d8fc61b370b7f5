// Wording messages, and keeping names from a user's files harmless.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace penlight::cli {

using Shape = std::vector<int64_t>;

/// Options that contradict each other or the model. The command exits with status 2, not 1.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void append(std::string& message, std::string_view words) { message += words; }
void append(std::string& message, std::integral auto number) { message += std::to_string(number); }
/// As "[2, 3]".
void append(std::string& message, std::span<const int64_t> shape);
/// As "'a', 'b'"; a long list is cut short.
void append(std::string& message, const std::vector<std::string>& names);

/// `text("row ", 2, " has shape ", shape)`
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string message;
  (append(message, parts), ...);
  return message;
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw std::runtime_error(text(parts...));
}

/// Calls `read`, and puts `path` in front of the message of any failure.
template <class Read>
auto reading(const std::string& path, const Read& read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    fail(path, ": ", error.what());
  }
}

[[gnu::format(printf, 1, 2)]] std::string formatted(const char* format, ...);

/// Of ASCII letters only.
std::string lower_case(std::string_view words);

/// The bytes in the UTF-8 character that `words` starts with, or 0 if there is no valid one.
size_t character_length(std::string_view words);

/// With control characters and invalid UTF-8 written as "\x1b", so that a terminal only shows it.
std::string printable(std::string_view words);

/// As "12.5 MiB".
std::string size_text(uint64_t bytes);

}  // namespace penlight::cli
