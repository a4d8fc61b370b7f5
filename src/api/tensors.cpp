#include "api/tensors.h"

#include <algorithm>

#include "api/boundary.h"

using namespace penlight;
using namespace penlight::api;

static_assert(static_cast<int>(DType::float64) == PENLIGHT_FLOAT64 &&
              kMaxRank == PENLIGHT_MAX_RANK);

penlight_tensors::penlight_tensors(std::vector<core::NamedTensor> named)
    : tensors(std::move(named)) {
  shapes.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) {
    items.push_back({tensor.data(), static_cast<penlight_dtype>(tensor.dtype()),
                     static_cast<int32_t>(tensor.shape().size()),
                     shapes.emplace_back(tensor.shape()).data(), name.c_str()});
  }
}

namespace penlight::api {
namespace {

/// Two for each shape, as a loop holds one result while it asks for the next.
constexpr size_t kPooledLists = 8;

bool fits(const penlight_tensors& list, const runtime::Executable& executable) {
  if (list.tensors.size() != executable.output_names.size()) return false;
  for (size_t i = 0; i < list.tensors.size(); ++i) {
    const auto& [name, tensor] = list.tensors[i];
    const graph::Type& type = executable.plan.outputs[i].type;
    if (tensor.dtype() != type.dtype || tensor.shape() != type.shape ||
        name != executable.output_names[i]) {
      return false;
    }
  }
  return true;
}

bool is_known(penlight_dtype dtype) { return dtype >= 0 && dtype <= PENLIGHT_FLOAT64; }

}  // namespace

runtime::Inputs view_tensors(const penlight_tensor* tensors, size_t count,
                             std::vector<runtime::TensorView>& views) {
  if (count > 0) require_pointer(tensors, "the list of tensors");
  views.clear();
  for (const penlight_tensor& tensor : std::span(tensors, count)) {
    require(tensor.rank >= 0 && tensor.rank <= kMaxRank, ErrorCode::invalid_argument, "tensor ",
            views.size(), " has rank ", tensor.rank, "; the limit is ", kMaxRank);
    if (tensor.rank > 0) require_pointer(tensor.shape, "a tensor's shape");
    const runtime::TensorView view{tensor.data,
                                   read_enum(tensor.dtype, DType::float64, "element type"),
                                   {tensor.shape, static_cast<size_t>(tensor.rank)},
                                   tensor.name != nullptr ? tensor.name : ""};
    byte_count(view.dtype, view.shape);
    views.push_back(view);
  }
  return views;
}

std::vector<core::NamedTensor> borrow_tensors(const penlight_tensor* tensors, size_t count) {
  std::vector<runtime::TensorView> views;
  std::vector<core::NamedTensor> named;
  for (const auto& [data, dtype, shape, name] : view_tensors(tensors, count, views)) {
    const size_t bytes = byte_count(dtype, shape);
    require(!name.empty(), ErrorCode::invalid_argument, "tensor ", named.size(), " has no name");
    require(data != nullptr || bytes == 0, ErrorCode::invalid_argument, "'", name, "' has no data");
    named.push_back({std::string(name), {dtype, {shape.begin(), shape.end()}, {data, bytes}}});
  }
  return named;
}

void set_shapes(penlight_tensors& list, const runtime::Executable& executable) {
  for (size_t i = 0; i < list.tensors.size(); ++i)
    std::ranges::copy(list.tensors[i].tensor.shape(), list.shapes[i].begin());
  for (size_t i = 0; i < executable.bounded_axes.size(); ++i) {
    const auto [output, axis] = executable.bounded_axes[i];
    list.shapes[output][static_cast<size_t>(axis)] = executable.lengths.elements<int64_t>()[i];
  }
}

Reference<penlight_tensors> OutputPool::take(const runtime::Executable& executable,
                                             penlight_tensors** destination) {
  if (destination == nullptr) return nullptr;
  for (const auto& list : lists_) {
    if (list->references == 1 && fits(*list, executable)) {
      return Reference<penlight_tensors>(retain(list.get()));
    }
  }
  std::vector<core::NamedTensor> tensors;
  for (const auto& [type, address] : executable.plan.outputs) {
    tensors.push_back({executable.output_names[tensors.size()],
                       core::Tensor::uninitialized(type.dtype, type.shape)});
  }
  Reference<penlight_tensors> list(new penlight_tensors(std::move(tensors)));
  if (lists_.size() == kPooledLists) lists_.erase(lists_.begin());
  return Reference<penlight_tensors>(retain(lists_.emplace_back(std::move(list)).get()));
}

}  // namespace penlight::api

const char* penlight_dtype_name(penlight_dtype dtype) {
  return is_known(dtype) ? dtype_name(static_cast<DType>(dtype)) : "";
}

size_t penlight_dtype_size(penlight_dtype dtype) {
  return is_known(dtype) ? element_size(static_cast<DType>(dtype)) : 0;
}

size_t penlight_tensors_count(const penlight_tensors* tensors) {
  return tensors != nullptr ? tensors->items.size() : 0;
}

const penlight_tensor* penlight_tensors_items(const penlight_tensors* tensors) {
  return tensors != nullptr ? tensors->items.data() : nullptr;
}

void penlight_tensors_retain(penlight_tensors* tensors) { retain(tensors); }
void penlight_tensors_release(penlight_tensors* tensors) { Release()(tensors); }
