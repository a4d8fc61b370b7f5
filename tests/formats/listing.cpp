#include "formats/listing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "core/file.h"
#include "formats/untrusted.h"

namespace penlight::formats {
namespace {

using Names = std::map<uint32_t, std::string>;

std::string show(const Body& body, const Names& names, const char* separator);

std::string show(Variable variable, const Names& names) {
  return names.contains(variable.index) ? names.at(variable.index) : text("%", variable.index);
}

std::string show(const Argument& argument, const Names& names) {
  const auto& value = argument.value;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* number = std::get_if<int64_t>(&value)) return text(*number);
  if (const auto* number = std::get_if<double>(&value)) return text(*number);
  if (const auto* words = std::get_if<std::string>(&value)) return text("'", *words, "'");
  if (const auto* dtype = std::get_if<DType>(&value)) return dtype_name(*dtype);
  if (const auto* variable = std::get_if<Variable>(&value)) return show(*variable, names);
  if (const auto* body = std::get_if<std::shared_ptr<const Body>>(&value)) {
    return text("{", show(**body, {}, "; "), "}");
  }
  const auto* list = std::get_if<Argument::List>(&value);
  if (list == nullptr) return "None";
  std::string items;
  for (const Argument& item : *list) items += text(items.empty() ? "" : ", ", show(item, names));
  return text("[", items, "]");
}

std::string show(const Body& body, const Names& names, const char* separator) {
  std::string lines;
  for (const Call& call : body.calls) {
    for (const auto& result : call.results) lines += result ? show(*result, names) + " " : "_ ";
    std::string arguments;
    for (const auto& [name, argument] : call.arguments) {
      arguments +=
          text(arguments.empty() ? "" : ", ", name, name.empty() ? "" : "=", show(argument, names));
    }
    lines += text("= ", call.target, call.overload.empty() ? "" : ".", call.overload, "(",
                  arguments, ")", separator);
  }
  return text(lines, "return ", show(Argument{body.outputs}, names));
}

}  // namespace

File fixture(const std::string& name) {
  return {name, map_file(PENLIGHT_TEST_DATA "/formats/" + name)};
}

File file_of(const std::string& bytes, const std::string& name) {
  return {name, core::Tensor::copy_of(DType::uint8, {std::ssize(bytes)}, bytes.data()).buffer()};
}

std::string bytes_of(const File& file) { return std::string(characters(file.bytes)); }

File patched(const File& file, const std::string& from, const std::string& to) {
  std::string bytes = bytes_of(file);
  EXPECT_EQ(from.size(), to.size());
  return file_of(bytes.replace(bytes.find(from), from.size(), to), file.name);
}

std::string listing(const Method& method) {
  Names names;
  for (size_t i = 0; i < method.inputs.size(); ++i) {
    names[method.body.inputs[i].index] = method.inputs[i].name;
  }
  for (const Weight& weight : method.weights) {
    for (const Variable variable : weight.variables) names[variable.index] = weight.names.front();
  }
  return show(method.body, names, "\n");
}

std::string describe(const Input& input) {
  std::string sizes;
  for (const Dimension& dimension : input.dimensions) {
    sizes += text(sizes.empty() ? "" : ", ",
                  dimension.symbol.empty() ? text(dimension.size) : dimension.symbol);
  }
  return text(input.name, ": ", dtype_name(input.dtype), "[", sizes, "]");
}

std::vector<std::string> weight_names(const Method& method) {
  std::vector<std::string> names;
  for (const Weight& weight : method.weights) names.push_back(weight.names.front());
  return names;
}

const Weight& weight_named(const Method& method, const std::string& name) {
  for (const Weight& weight : method.weights) {
    if (std::ranges::count(weight.names, name) > 0) return weight;
  }
  fail(ErrorCode::internal, "no weight is named ", name);
}

std::vector<float> floats(const core::Tensor& tensor) {
  const core::Tensor converted = tensor.converted(DType::float32);
  return {converted.elements<float>().begin(), converted.elements<float>().end()};
}

std::string refusal(ErrorCode code, const std::function<void()>& work) {
  try {
    work();
  } catch (const Failure& failure) {
    EXPECT_EQ(failure.code(), code) << failure.what();
    return failure.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return "";
}

}  // namespace penlight::formats
