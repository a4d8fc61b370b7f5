// Small random changes to bytes, text and JSON. A seed gives the same ones on every machine.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <string_view>

namespace penlight::fuzz {

class Damage {
 public:
  /// libFuzzer's own mutator, which knows the numbers and strings that the code compares with.
  using Mutator = size_t (*)(char* data, size_t size, size_t capacity);

  explicit Damage(uint32_t seed, Mutator mutator = nullptr) : random_(seed), mutator_(mutator) {}

  size_t below(size_t limit) { return limit == 0 ? 0 : random_() % limit; }
  bool one_in(size_t count) { return below(count) == 0; }

  /// Changes a bit or an integer, and moves nothing, so that offsets stay true.
  void in_place(std::span<char> bytes);
  /// Any change, of the length too.
  void anyhow(std::string& bytes);
  /// Changes a numeral or a quoted word.
  void text(std::string& words);
  /// Changes a value or a list, and keeps the syntax. New values may come from `donor`.
  void json(std::string& document, std::string_view donor);

  /// Another file of the same kind, or nothing.
  std::string_view donor;

 private:
  int64_t integer_near(int64_t old);
  std::string_view token(std::string_view words, std::string_view opening,
                         std::string_view letters);
  void change_numeral(std::string& words);
  void change_member(std::string& document, std::string_view donor);
  void change_list(std::string& document);

  std::mt19937 random_;
  Mutator mutator_;
};

}  // namespace penlight::fuzz
