#include "formats/read.h"

#include <map>
#include <set>

#include "formats/foreign.h"
#include "formats/pt2/pt2.h"
#include "formats/safetensors.h"
#include "formats/untrusted.h"

namespace penlight::formats {
namespace {

/// Does the work, and words any failure as one of the file.
template <class Work>
auto within(const File& file, const Work& work) try {
  return work();
} catch (const Failure& failure) {
  // The checks that core makes of a shape cannot know that it came from a file.
  const bool from_core = failure.code() == ErrorCode::invalid_argument;
  throw Failure(from_core ? ErrorCode::invalid_file : failure.code(), failure.what())
      .within(file.name);
}

void replace_value(Weight& weight, const core::NamedTensor& source) {
  const DType expected = weight.value.dtype();
  const DType found = source.tensor.dtype();
  expect_valid(source.tensor.shape() == weight.value.shape(), "'", source.name, "' has shape ",
               source.tensor.shape(), "; the model takes ", weight.value.shape());
  expect_valid(found == expected || (is_floating(found) && is_floating(expected)), "'", source.name,
               "' is ", dtype_name(found), "; the model takes ", dtype_name(expected));
  weight.value = source.tensor.converted(expected);
  weight.stored = true;
}

/// One .ptd may serve several programs, so only a state dict must have no name to spare.
void replace_weights(Program& program, const TensorFile& data, bool is_state_dict) {
  std::multimap<std::string_view, Weight*> weights;
  std::set<std::string_view> keys;
  for (Method& method : program.methods) {
    for (Weight& weight : method.weights) {
      for (const std::string& name : weight.names) weights.emplace(name, &weight);
      if (!weight.external_key.empty()) keys.insert(weight.external_key);
    }
  }
  bool any_used = data.tensors.empty();
  for (const core::NamedTensor& source : data.tensors) {
    const auto [first, last] = weights.equal_range(source.name);
    for (auto match = first; match != last; ++match) replace_value(*match->second, source);
    const bool used = first != last || keys.contains(source.name);
    expect_valid(used || !is_state_dict, program.name, " has no weight '", source.name, "'");
    any_used |= used;
  }
  expect_valid(any_used, "none of its tensors is a weight of ", program.name);
}

}  // namespace

Program read_program(const File& model, std::span<const File> data) {
  std::vector<TensorFile> tensors;
  for (const File& file : data) tensors.push_back(read_tensors(file));
  Program program = {model.name, within(model, [&] {
                       if (is_pt2(model.bytes)) return read_pt2(model.bytes);
                       refuse_as_model(model.bytes);
                     })};
  for (size_t i = 0; i < data.size(); ++i) {
    within(data[i], [&] { replace_weights(program, tensors[i], is_safetensors(data[i].bytes)); });
  }
  return program;
}

TensorFile read_tensors(const File& file) {
  return within(file, [&] {
    if (is_safetensors(file.bytes)) return read_safetensors(file.bytes);
    refuse_as_weights(file.bytes);
  });
}

}  // namespace penlight::formats
