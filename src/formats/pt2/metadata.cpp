#include "formats/pt2/metadata.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "formats/untrusted.h"

namespace penlight::formats::pt2 {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

/// What follows the first `opening`, up to the next `closing`; empty if there is no `opening`.
std::string_view between(std::string_view words, std::string_view opening, char closing) {
  const size_t start = words.find(opening);
  if (start == kNowhere) return {};
  words.remove_prefix(start + opening.size());
  return words.substr(0, words.find(closing));
}

/// Small enough that products with it cannot overflow.
std::optional<int64_t> small_integer(std::string_view digits) {
  int32_t number = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

/// As SymPy's `str` writes it, which is what keys the range constraints.
std::string readable(const LinearSize& size) {
  const std::string product =
      size.factor == 1 ? text(size.symbol) : text(size.factor, "*", size.symbol);
  return size.offset == 0 ? product
                          : text(product, size.offset < 0 ? " - " : " + ", std::abs(size.offset));
}

/// "model.py:41" for the innermost frame that is not PyTorch's own.
std::string source_line(std::string_view trace) {
  for (size_t start = 0; (start = trace.rfind("File \"")) != kNowhere;
       trace = trace.substr(0, start)) {
    const std::string_view frame = trace.substr(start);
    const std::string_view path = between(frame, "\"", '"');
    if (path.starts_with(kGeneratedFile)) continue;
    if (path.find("/torch/") != kNowhere || path.find("\\torch\\") != kNowhere) continue;
    return text(path.substr(path.find_last_of("/\\") + 1), ":", between(frame, ", line ", ','));
  }
  return {};
}

}  // namespace

DType read_dtype(const Json& code) {
  switch (code.integer()) {
    case 1:
      return DType::uint8;
    case 2:
      return DType::int8;
    case 3:
      return DType::int16;
    case 4:
      return DType::int32;
    case 5:
      return DType::int64;
    case 6:
    case 9:
      return DType::float16;
    case 7:
    case 10:
      return DType::float32;
    case 8:
    case 11:
      return DType::float64;
    case 12:
      return DType::boolean;
    case 13:
      return DType::bfloat16;
    default:
      fail(ErrorCode::unsupported, "element type ", code.integer(),
           " is not supported; float8, uint16, uint32 and uint64 tensors are not");
  }
}

bool is_complex(const Json& code) { return code.integer() >= 9 && code.integer() <= 11; }

std::string size_source(const Json& size) {
  const Json& choice = size.choice();
  return choice.key() == "as_int" ? text(choice.integer()) : text(choice["expr_str"].string());
}

int64_t traced_size(const Json& size) {
  const Json& choice = size.choice();
  if (choice.key() == "as_int") return choice.integer();
  const Json* hint = choice.find("hint");
  return hint != nullptr ? (*hint)["as_int"].integer() : 2;
}

std::optional<LinearSize> as_linear(std::string_view formula) {
  const std::optional<int64_t> factor = small_integer(between(formula, "Mul(Integer(", ')'));
  const std::optional<int64_t> offset = formula.starts_with("Add(")
                                            ? small_integer(between(formula, "), Integer(", ')'))
                                            : std::nullopt;
  const LinearSize size = {between(formula, "Symbol('", '\''), factor.value_or(1),
                           offset.value_or(0)};
  // One bracket for the symbol, and two for each of the others, leave none for anything else.
  const bool is_all = std::ranges::count(formula, '(') == 1 + (factor ? 2 : 0) + (offset ? 2 : 0);
  return is_all && !size.symbol.empty() && size.factor > 0 ? std::optional(size) : std::nullopt;
}

Dimension read_range(std::string_view formula, const Json::Index& ranges) {
  const std::optional<LinearSize> linear = as_linear(formula);
  Dimension dimension = {.symbol = linear ? readable(*linear) : text(formula)};
  if (const auto range = ranges.find(dimension.symbol); range != ranges.end()) {
    if (const Json* bound = range->second->find("min_val")) dimension.minimum = bound->integer();
    if (const Json* bound = range->second->find("max_val")) dimension.maximum = bound->integer();
  }
  dimension.maximum = std::clamp<int64_t>(dimension.maximum, 0, kMaxElements);
  dimension.minimum = std::clamp<int64_t>(dimension.minimum, 0, dimension.maximum);
  return dimension;
}

Dimension read_dimension(const Json& size, const Json::Index& ranges) {
  const Json* dynamic = size.find("as_expr");
  if (dynamic == nullptr) return {.size = traced_size(size)};
  const std::string_view formula = (*dynamic)["expr_str"].string();
  Dimension dimension = read_range(formula, ranges);
  // Export assumes that no symbol is 0 or 1, and records 2; PyTorch itself runs those sizes.
  const auto base = ranges.find(between(formula, "Symbol('", '\''));
  const Json* lowest = base != ranges.end() ? base->second->find("min_val") : nullptr;
  if (lowest != nullptr && lowest->integer() == 2) dimension.minimum = 0;
  // penlight.export traces an example of size 1 at size 2, and notes the user's size here.
  const Json* example = dynamic->find("penlight_example");
  dimension.size =
      example != nullptr ? example->integer() : std::max(traced_size(size), dimension.minimum);
  return dimension;
}

std::string_view note(const Json& node, std::string_view key) {
  const Json* metadata = node.find("metadata");
  const Json* found = metadata != nullptr ? metadata->find(key) : nullptr;
  return found != nullptr ? found->string() : "";
}

std::string_view read_module(const Json& node) {
  // The stack is "key,path,type;key,path,type", from the outermost module in. A path has commas if
  // forward slices a container, "layers.slice(None, 2, None).0", and the key then has as many.
  const std::string_view stack = note(node, "nn_module_stack");
  std::string_view entry = stack.substr(stack.rfind(';') + 1);
  entry = entry.substr(0, entry.rfind(','));
  for (auto commas = (std::ranges::count(entry, ',') + 1) / 2; commas > 0; --commas) {
    entry.remove_prefix(entry.find(',') + 1);
  }
  return entry;
}

std::string read_place(const Json& node) {
  const std::string_view module = read_module(node);
  const std::string line = source_line(note(node, "stack_trace"));
  return module.empty() || line.empty() ? text(module, line) : text(module, " (", line, ")");
}

}  // namespace penlight::formats::pt2
