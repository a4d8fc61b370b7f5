// Programs as text, and files as bytes, for tests to compare and to damage.
#pragma once

#include <functional>
#include <string>

#include "core/error.h"
#include "formats/read.h"

namespace penlight::formats {

/// A file of tests/data/formats.
File fixture(const std::string& name);
File file_of(const std::string& bytes, const std::string& name = "file");
std::string bytes_of(const File& file);
/// The file with the first `from` overwritten by `to`, which must be as long.
File patched(const File& file, const std::string& from, const std::string& to);

/// A call a line, as "%2 = aten.add.Tensor(x, other=w)". Inputs and weights go by their names.
std::string listing(const Method& method);
/// As "x: float32[s0, 4]".
std::string describe(const Input& input);
std::vector<std::string> weight_names(const Method& method);
const Weight& weight_named(const Method& method, const std::string& name);
std::vector<float> floats(const core::Tensor& tensor);

/// The message of the failure that the work must throw, with that code.
std::string refusal(ErrorCode code, const std::function<void()>& work);

}  // namespace penlight::formats
