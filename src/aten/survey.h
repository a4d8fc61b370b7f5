// What can be told of a method without its input shapes.
#pragma once

#include <string_view>
#include <vector>

#include "formats/program.h"

namespace penlight::aten {

/// Throws `unsupported`, naming every operator of the method that we lack, and its place.
void require_supported(const formats::Method& method);

/// Whether we have the operator, named as in `formats::Call`.
bool supports_operator(std::string_view target, std::string_view overload);

/// For each weight, whether a call in either mode may change it.
std::vector<bool> written_weights(const formats::Method& method);

/// For each variable of the body, whether a convolution takes it as its filter.
std::vector<bool> convolution_filters(const formats::Body& body);

/// A *table* is a weight that only embeddings read. It is sparse if all have `sparse=True`.
enum class TableKind : uint8_t { none, dense, sparse };

/// For each weight.
std::vector<TableKind> table_kinds(const formats::Method& method);

}  // namespace penlight::aten
