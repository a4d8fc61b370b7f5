// What a .pt2 says about its tensors and nodes, apart from what they compute.
#pragma once

#include <optional>
#include <string>

#include "formats/json.h"
#include "formats/program.h"

namespace penlight::formats::pt2 {

/// How a stack trace begins the name of code that PyTorch wrote for a graph.
constexpr std::string_view kGeneratedFile = "<eval_with_key>";

/// From `ScalarType` of torch/_export/serde/schema.py, which is not c10's. Of a complex
/// type, it gives that of the parts.
DType read_dtype(const Json& code);
bool is_complex(const Json& code);

/// A size's formula in SymPy's `srepr`, or its digits.
std::string size_source(const Json& size);

/// What the size was while the model was traced.
int64_t traced_size(const Json& size);

/// factor * symbol + offset, which is all that a user can declare.
struct LinearSize {
  std::string_view symbol;
  int64_t factor = 1;
  int64_t offset = 0;
};

std::optional<LinearSize> as_linear(std::string_view formula);

/// The symbol and the recorded bounds. `ranges` is the index of the program's range constraints.
Dimension read_range(std::string_view formula, const Json::Index& ranges);

/// One size of an input.
Dimension read_dimension(const Json& size, const Json::Index& ranges);

/// One of the strings that PyTorch keeps about a node; empty if it is absent.
std::string_view note(const Json& node, std::string_view key);

/// The path of the submodule that a node came from.
std::string_view read_module(const Json& node);

/// That path, and the line of the user's code.
std::string read_place(const Json& node);

}  // namespace penlight::formats::pt2
