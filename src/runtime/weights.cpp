#include "runtime/weights.h"

#include <algorithm>
#include <cstring>

#include "aten/selection.h"
#include "core/error.h"
#include "core/platform.h"
#include "formats/sharing.h"
#include "kernels/elementwise/elementwise.h"

namespace penlight::runtime {
namespace {

using core::NamedTensor;
using core::Tensor;

/// A filter that trains is kept as kernels read it, [window..., input, output], so that no step
/// has to transpose it or its gradient.
Axes training_order(const formats::Weight& weight, const std::vector<bool>& filters) {
  Axes order = identity_order(std::ssize(weight.value.shape()));
  const auto is_filter = [&](formats::Variable variable) { return filters[variable.index]; };
  if (order.size() > 2 && std::ranges::any_of(weight.variables, is_filter)) {
    std::swap(order[0], order[1]);
    std::rotate(order.begin(), order.begin() + 2, order.end());
  }
  return order;
}

void copy_permuted(const Tensor& source, const Axes& order, const Tensor& target) {
  using kernels::Instruction;
  if (source.size() == 0) return;
  const kernels::KernelPointer copy = kernels::make_elementwise(
      {.shape = target.shape(),
       .inputs = {{source.dtype(), permuted(dense_strides(source.shape()), order)}},
       .instructions = {{Instruction::Kind::load, source.dtype()},
                        {Instruction::Kind::apply, target.dtype(), Function::cast}},
       .outputs = {{1, dense_strides(target.shape())}}},
      /*threads=*/1);
  const Buffer scratch = Buffer::allocate(copy->scratch_bytes());
  ThreadPool pool(1);
  void* const operands[] = {source.data(), target.data()};
  copy->run({operands, scratch.data(), pool});
}

/// A smaller table is better off among the other weights, in huge pages.
bool is_copied_lazily(const Weight& weight) {
  const Tensor& value = weight.definition->value;
  return aten::kHasTables && weight.table != aten::TableKind::none && value.buffer().is_mapped() &&
         value.dtype() == DType::float32 && value.byte_size() >= platform::kLeastRemappedBytes;
}

Tensor cloned_if_shared(const Tensor& tensor, const Tensor& source) {
  return tensor.data() == source.data() ? tensor.clone() : tensor;
}

bool same_bytes(const Tensor& a, const Tensor& b) {
  return a.byte_size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

}  // namespace

const std::string& Weight::name() const {
  static const std::string nameless;
  return definition->names.empty() ? nameless : definition->names[0];
}

Tensor Weight::exported(const Tensor& tensor) const {
  return cloned_if_shared(tensor.permuted(inverse_order(order)), tensor);
}

Tensor Weight::imported(const NamedTensor& source) const {
  const Tensor& expected = definition->value;
  const DType found = source.tensor.dtype();
  require(source.tensor.shape() == expected.shape(), kInvalid, "'", source.name, "' has shape ",
          source.tensor.shape(), "; the model takes ", expected.shape());
  require(found == expected.dtype() || (is_floating(found) && is_floating(expected.dtype())),
          kInvalid, "'", source.name, "' is ", dtype_name(found), "; the model takes ",
          dtype_name(expected.dtype()));
  return source.tensor.converted(stored.dtype()).permuted(order);
}

Weights::Weights(const formats::Method& method, const std::vector<bool>& trainable,
                 const std::vector<bool>& written) {
  const std::vector<bool> filters = aten::convolution_filters(method.body);
  std::vector<aten::TableKind> tables(method.weights.size());
  if constexpr (aten::kHasTables) tables = aten::table_kinds(method);
  std::vector<bool> changes = written;
  for (size_t i = 0; i < changes.size(); ++i) changes[i] = written[i] || trainable[i];
  formats::require_separate(method, changes);
  std::vector<Shape> shapes;
  for (const formats::Weight& definition : method.weights) {
    const size_t index = all_.size();
    const Tensor& value = definition.value;
    Weight weight{&definition,      value,          identity_order(std::ssize(value.shape())),
                  trainable[index], changes[index], tables[index]};
    if (weight.trainable && is_copied_lazily(weight)) {
      weight.stored = Tensor(value.dtype(), value.shape(), value.buffer().lazy_copy());
    } else if (weight.trainable) {
      weight.order = training_order(definition, filters);
      shapes.push_back(permuted(value.shape(), weight.order));
    } else if (weight.changes) {
      weight.stored = value.clone();
    }
    all_.push_back(std::move(weight));
    for (const std::string& name : definition.names) by_name_.emplace(name, index);
  }
  for (const std::string& path : method.modules)
    module_places_.emplace(path, module_places_.size());
  // What trains is float32, since an update is far smaller than a step of float16 or bfloat16.
  const std::vector<Tensor> memory = core::allocate_together(shapes);
  auto next = memory.begin();
  for (Weight& weight : all_) {
    if (!weight.trainable || is_copied_lazily(weight)) continue;
    copy_permuted(weight.definition->value, weight.order, weight.stored = *next++);
    weight.definition->value.buffer().release_pages();
  }
}

std::optional<size_t> Weights::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? std::optional(found->second) : std::nullopt;
}

size_t Weights::index_of(std::string_view name) const {
  const std::optional<size_t> index = find(name);
  if (!index) fail(kInvalid, "the model has no weight '", name, "'");
  return *index;
}

std::vector<NamedTensor> Weights::state_dict(bool changing_only, bool copy) const {
  std::vector<NamedTensor> tensors;
  for (const Weight& weight : all_) {
    if (!weight.in_state_dict() || (changing_only && !weight.changes)) continue;
    const Tensor value =
        copy ? weight.exported(weight.stored) : weight.stored.permuted(inverse_order(weight.order));
    for (const std::string& name : weight.definition->names) tensors.push_back({name, value});
  }
  // An export lists all parameters before all buffers; a state dict goes module by module.
  std::ranges::stable_sort(tensors, {}, [&](const NamedTensor& tensor) {
    const size_t dot = tensor.name.rfind('.');
    const auto found = module_places_.find(
        std::string_view(tensor.name).substr(0, dot == std::string::npos ? 0 : dot));
    return found != module_places_.end() ? found->second : module_places_.size();
  });
  return tensors;
}

Replacements Weights::check_state_dict(std::span<const NamedTensor> tensors, bool strict) const {
  Replacements replacements;
  for (const NamedTensor& source : tensors) {
    if (!strict && !find(source.name)) continue;
    const size_t index = index_of(source.name);
    const Weight& weight = all_[index];
    const Tensor value = weight.imported(source);
    const auto [entry, is_first] = replacements.emplace(index, value);
    require(is_first || same_bytes(entry->second, value), kInvalid, "'", source.name,
            "' is tied to '", weight.name(), "', but their values differ");
    // A frozen weight that stays the same stays in the file, and its plans stay valid.
    if (!weight.changes) {
      entry->second =
          same_bytes(value, weight.stored) ? weight.stored : cloned_if_shared(value, source.tensor);
    }
  }
  for (size_t index = 0; strict && index < all_.size(); ++index) {
    require(!all_[index].in_state_dict() || replacements.contains(index), kInvalid, "'",
            all_[index].name(), "' is missing; turn off `strict` to load some weights only");
  }
  return replacements;
}

bool Weights::replace(Replacements replacements) noexcept {
  bool frozen_changed = false;
  for (auto& [index, value] : replacements) {
    Tensor& stored = all_[index].stored;
    if (value.data() == stored.data() || value.byte_size() == 0) continue;
    if (all_[index].changes) {
      std::memcpy(stored.data(), value.data(), value.byte_size());
    } else {
      stored = std::move(value);
      frozen_changed = true;
    }
  }
  return frozen_changed;
}

}  // namespace penlight::runtime
