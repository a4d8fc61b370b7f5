#include "runtime/inputs.h"

#include <algorithm>
#include <map>

#include "core/error.h"

namespace penlight::runtime {
namespace {

using formats::Dimension;
using formats::Input;

/// "[batch, 1, 28, 28]"
std::string shape_text(const Input& input) {
  std::string words;
  for (const Dimension& dimension : input.dimensions) {
    words += text(words.empty() ? "" : ", ",
                  dimension.symbol.empty() ? text(dimension.size) : dimension.symbol);
  }
  return text("[", words, "]");
}

void check_fixed_sizes(const Input& expected, std::span<const int64_t> shape) {
  const bool same_rank = shape.size() == expected.dimensions.size();
  size_t wrong_count = 0;
  size_t last_wrong = 0;
  for (size_t axis = 0; same_rank && axis < shape.size(); ++axis) {
    const Dimension& dimension = expected.dimensions[axis];
    if (!dimension.symbol.empty() || dimension.size == shape[axis]) continue;
    ++wrong_count;
    last_wrong = axis;
  }
  if (same_rank && wrong_count == 0) return;
  const char* remedy =
      wrong_count == 1 && last_wrong == 0
          ? ". Its batch size was fixed at export: for other sizes, export it with "
            "penlight.export or with dynamic_shapes"
          : "";
  fail(kInvalid, "input '", expected.name, "' has shape ", shape, "; the model takes ",
       shape_text(expected), remedy);
}

struct Binding {
  int64_t size = 0;
  std::string_view input;
};

void bind_symbols(const Input& expected, std::span<const int64_t> shape,
                  std::map<std::string_view, Binding>& symbols) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto& [example, symbol, minimum, maximum] = expected.dimensions[axis];
    if (symbol.empty()) continue;
    const int64_t size = shape[axis];
    const auto refuse = [&](const std::string& condition) {
      fail(kInvalid, "input '", expected.name, "' has shape ", shape, "; the model takes ",
           shape_text(expected), ", where ", expected.dimensions[axis].symbol, " is ", condition);
    };
    if (size < minimum) refuse(text("at least ", minimum));
    if (size > maximum) refuse(text("at most ", maximum));
    const Binding first = symbols.emplace(symbol, Binding{size, expected.name}).first->second;
    if (size != first.size) refuse(text(first.size, ", as in input '", first.input, "'"));
  }
}

}  // namespace

void check_input_count(std::span<const Input> expected, size_t count) {
  if (count == expected.size()) return;
  std::string names;
  for (const Input& input : expected) names += text(names.empty() ? " (" : ", ", input.name);
  fail(kInvalid, "the call takes ", expected.size(), expected.size() == 1 ? " input" : " inputs",
       names, names.empty() ? "" : ")", ", but got ", count);
}

void check_inputs(std::span<const Input> expected, Inputs inputs) {
  check_input_count(expected, inputs.size());
  std::map<std::string_view, Binding> symbols;
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(inputs[i].dtype == expected[i].dtype, kInvalid, "input '", expected[i].name, "' is ",
            dtype_name(inputs[i].dtype), "; the model takes ", dtype_name(expected[i].dtype));
    check_fixed_sizes(expected[i], inputs[i].shape);
    bind_symbols(expected[i], inputs[i].shape, symbols);
  }
}

}  // namespace penlight::runtime
