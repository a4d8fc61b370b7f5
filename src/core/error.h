// The library's one error type, and the means to word its message.
#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace penlight {

enum class ErrorCode : uint8_t {
  invalid_argument = 1,  // the caller's inputs or options
  invalid_file,          // a damaged or foreign model, weight or checkpoint file
  unsupported,           // a valid model that needs something we lack
  io,
  out_of_memory,
  invalid_state,  // a closed module, absent gradients
  cancelled,
  not_finite,
  internal,
};

/// The commonest code, for short.
inline constexpr ErrorCode kInvalid = ErrorCode::invalid_argument;

/// Named apart from the public `penlight::Error`, which a program may link beside it.
class Failure : public std::exception {
 public:
  Failure(ErrorCode code, std::string message) : code_(code), message_(std::move(message)) {}

  ErrorCode code() const noexcept { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }

  /// The same failure, worded as "context: message".
  Failure within(std::string_view context) const;

 private:
  ErrorCode code_;
  std::string message_;
};

/// One part of a message. It borrows its source and formats nothing until the message is needed,
/// so a check that passes allocates nothing.
class Phrase {
 public:
  Phrase(std::string_view words) : kind_(Kind::words), data_(words.data()), size_(words.size()) {}
  Phrase(const char* words) : kind_(Kind::c_string), data_(words) {}
  Phrase(const std::string& words) : Phrase(std::string_view(words)) {}
  Phrase(std::integral auto number)
      : kind_(Kind::integer), integer_(static_cast<int64_t>(number)) {}
  Phrase(double number) : kind_(Kind::real), real_(number) {}
  /// Worded as "[2, 3]".
  Phrase(std::span<const int64_t> list)
      : kind_(Kind::list), data_(list.data()), size_(list.size()) {}
  Phrase(const std::vector<int64_t>& list) : Phrase(std::span(list)) {}

  void append_to(std::string& message) const;

 private:
  enum class Kind : uint8_t { words, c_string, integer, real, list };

  Kind kind_;
  const void* data_ = nullptr;
  union {
    size_t size_ = 0;
    int64_t integer_;
    double real_;
  };
};

std::string join(std::initializer_list<Phrase> phrases);
[[noreturn]] void throw_failure(ErrorCode code, std::initializer_list<Phrase> phrases);

/// `text("input ", 2, " has shape ", shape)`
template <class... Parts>
std::string text(const Parts&... parts) {
  return join({Phrase(parts)...});
}

template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... parts) {
  throw_failure(code, {Phrase(parts)...});
}

template <class... Parts>
void require(bool condition, ErrorCode code, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    throw_failure(code, {Phrase(parts)...});
  }
}

}  // namespace penlight
