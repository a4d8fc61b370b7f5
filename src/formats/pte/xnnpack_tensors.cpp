#include "formats/pte/xnnpack_tensors.h"

namespace penlight::formats::pte::xnnpack {
namespace {

// clang-format off
namespace value { constexpr Field kSizes = 2, kConstant = 3, kArgument = 4, kId = 6; }
namespace data { constexpr Field kOffset = 0, kSize = 1, kKey = 2; }
// clang-format on

}  // namespace

Tensors::Tensors(const std::vector<Table>& values, std::vector<Table> constant_data,
                 Buffer constants, Builder& builder)
    : constant_data_(std::move(constant_data)),
      constants_(std::move(constants)),
      builder_(builder) {
  builder.container.arguments.spend(values.size() + constant_data_.size());
  for (const Table& entry : values) {
    const Quantization quantization(entry);
    const Table& table = quantization.tensor();
    const Shape shape = table.numbers<uint32_t>(value::kSizes);
    element_count(shape);
    tensors_[table.number<Id>(value::kId)] = {shape, table.number<uint32_t>(value::kConstant),
                                              table.number<uint32_t>(value::kArgument),
                                              quantization};
  }
}

const Tensors::Tensor& Tensors::find(Id id) const {
  const auto found = tensors_.find(id);
  expect_valid(found != tensors_.end(), "the XNNPACK graph has no tensor ", id);
  return found->second;
}

const Shape& Tensors::shape(Id id) const { return find(id).shape; }

uint32_t Tensors::argument(Id id) const { return find(id).argument; }

void Tensors::define(Id id, Variable variable) {
  define_argument(id, find(id).quantization.encode(variable, builder_));
}

void Tensors::define_argument(Id id, Variable stored) {
  expect_valid(find(id).constant == 0, "the XNNPACK graph writes to its constant ", id);
  Tensor& tensor = tensors_[id];
  tensor.stored = stored;
  tensor.variable = tensor.quantization.decode(stored, builder_);
}

Variable Tensors::read_argument(Id id) {
  load(id, {}, false);
  return builder_.permute(find(id).stored.value(), find(id).order);
}

void Tensors::load(Id id, const Axes& order, bool is_parameter) {
  if (find(id).variable) return;
  Tensor& tensor = tensors_[id];
  expect_valid(tensor.constant != 0, "the XNNPACK graph reads tensor ", id, " before writing it");
  const Shape shape = order.empty() ? tensor.shape : permuted(tensor.shape, inverse_order(order));
  const Quantization& quantization = tensor.quantization;
  const bool may_train = !builder_.method.joint && is_floating(quantization.stored_type()) &&
                         (is_parameter || element_count(shape) > 1);
  const Variable stored =
      add_constant({.layout = {quantization.stored_type(), shape, order},
                    .role = may_train ? Weight::Role::parameter : Weight::Role::constant,
                    .requires_grad = may_train && is_parameter},
                   tensor.constant);
  tensor.stored = stored;
  tensor.order = order;
  if (!quantization.is_per_channel()) {
    tensor.variable = quantization.decode(stored, builder_);
    return;
  }
  const Variable scales =
      load_scales(quantization, item_at(tensor.shape, quantization.axis(), "axis"));
  const int64_t axis = order.empty() ? quantization.axis() : order[quantization.axis()];
  tensor.variable = quantization.decode_channels(stored, scales, axis, builder_);
}

Variable Tensors::load_scales(const Quantization& quantization, int64_t count) {
  WeightSource source{.layout = {DType::float32, {count}}};
  if (const uint32_t constant = quantization.scales_constant(); constant != 0) {
    return add_constant(source, constant);
  }
  const std::vector<float> scales = quantization.scales();
  expect_valid(std::ssize(scales) == count, "an XNNPACK tensor has ", count, " channels and ",
               scales.size(), " scales");
  source.bytes = core::Tensor::copy_of(DType::float32, {count}, scales.data()).buffer();
  return builder_.add_weight(source);
}

Variable Tensors::add_constant(WeightSource source, uint32_t constant) {
  const Table& entry = item_at(constant_data_, constant, "XNNPACK constant");
  if (const std::string_view key = entry.string(data::kKey); key.empty()) {
    source.bytes = constants_.slice(entry.number<uint64_t>(data::kOffset),
                                    entry.number<uint64_t>(data::kSize));
  } else {
    source.bytes = builder_.container.named_data(key);
    if (!source.bytes) source.external_key = key;
  }
  return builder_.add_weight(source);
}

Variable Tensors::read(Id id) {
  load(id, {}, false);
  return builder_.permute(find(id).variable.value(), find(id).order);
}

Argument Tensors::parameter(Id id, const Axes& order) {
  if (id == kAbsent) return {};
  expect_valid(order.empty() || order.size() == shape(id).size(), "an XNNPACK filter has shape ",
               shape(id));
  load(id, order, true);
  if (find(id).order == order) return {find(id).variable.value()};
  return {builder_.permute(read(id), inverse_order(order))};
}

}  // namespace penlight::formats::pte::xnnpack
