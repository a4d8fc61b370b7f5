#include "formats/read.h"

#include <map>

#include "formats/foreign.h"
#include "formats/pt2/pt2.h"
#include "formats/ptd.h"
#include "formats/pte/layout.h"
#include "formats/pte/pte.h"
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

/// A .ptd gives a delegate's weight no type and no name: only its bytes, under a key.
bool is_raw(const Weight& weight, const core::NamedTensor& source) {
  return source.name != weight.names[0] && source.name == weight.external_key &&
         source.tensor.dtype() == DType::uint8;
}

void replace_value(Weight& weight, const core::NamedTensor& source) {
  const DType expected = weight.value.dtype();
  const DType found = source.tensor.dtype();
  weight.stored = true;
  if (is_raw(weight, source)) {
    const pte::Layout layout(expected, weight.value.shape(), weight.stored_order);
    weight.value = layout.read(source.tensor.buffer());
    return;
  }
  expect_valid(source.tensor.shape() == weight.value.shape(), "'", source.name, "' has shape ",
               source.tensor.shape(), "; the model takes ", weight.value.shape());
  expect_valid(found == expected || (is_floating(found) && is_floating(expected)), "'", source.name,
               "' is ", dtype_name(found), "; the model takes ", dtype_name(expected));
  weight.value = source.tensor.converted(expected);
}

/// One .ptd may serve several programs, so only a state dict must have no name to spare.
void replace_weights(Program& program, const TensorFile& data, const Buffer& bytes) {
  std::multimap<std::string_view, Weight*> weights;
  for (Method& method : program.methods) {
    for (Weight& weight : method.weights) {
      for (const std::string& name : weight.names) weights.emplace(name, &weight);
      if (!weight.external_key.empty() && weight.external_key != weight.names[0]) {
        weights.emplace(weight.external_key, &weight);
      }
    }
  }
  Allowance tensor_bytes = tensor_allowance(bytes.size());
  bool any_used = data.tensors.empty();
  for (const core::NamedTensor& source : data.tensors) {
    const auto [first, last] = weights.equal_range(source.name);
    for (auto match = first; match != last; ++match) {
      tensor_bytes.spend(source.tensor.byte_size());
      replace_value(*match->second, source);
    }
    expect_valid(first != last || is_ptd(bytes), program.name, " has no weight '", source.name,
                 "'");
    any_used |= first != last;
  }
  expect_valid(any_used, "none of its tensors is a weight of ", program.name);
}

void require_external_weights(const Program& program, bool has_data) {
  for (const Method& method : program.methods) {
    for (const Weight& weight : method.weights) {
      if (weight.stored || weight.external_key.empty()) continue;
      fail(ErrorCode::invalid_argument, program.name, " keeps the weight '", weight.external_key,
           "' outside itself, ",
           has_data ? "and no file of weights that was given has it"
                    : "so it needs the .ptd file that was exported with it");
    }
  }
}

}  // namespace

Program read_program(const File& model, std::span<const File> data) {
  std::vector<TensorFile> tensors;
  for (const File& file : data) tensors.push_back(read_tensors(file));
  Program program = {model.name, within(model, [&] {
                       if (is_pt2(model.bytes)) return read_pt2(model.bytes);
                       if (is_pte(model.bytes)) return read_pte(model.bytes);
                       refuse_as_model(model.bytes);
                     })};
  for (size_t i = 0; i < data.size(); ++i) {
    within(data[i], [&] { replace_weights(program, tensors[i], data[i].bytes); });
  }
  require_external_weights(program, !data.empty());
  return program;
}

TensorFile read_tensors(const File& file) {
  return within(file, [&] {
    if (is_safetensors(file.bytes)) return read_safetensors(file.bytes);
    if (is_ptd(file.bytes)) return read_ptd(file.bytes);
    refuse_as_weights(file.bytes);
  });
}

}  // namespace penlight::formats
