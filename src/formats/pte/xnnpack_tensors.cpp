#include "formats/pte/xnnpack_tensors.h"

namespace penlight::formats::pte::xnnpack {
namespace {

// clang-format off
namespace value { constexpr Field kUnion = 0, kType = 0, kSizes = 2, kConstant = 3, kArgument = 4, kId = 6; }
namespace data { constexpr Field kOffset = 0, kSize = 1, kKey = 2; }
// clang-format on

constexpr uint8_t kPlainTensor = 1;
constexpr int16_t kFloat32 = 1;

}  // namespace

Tensors::Tensors(const std::vector<Table>& values, std::vector<Table> constant_data,
                 Buffer constants, Builder& builder)
    : constant_data_(std::move(constant_data)),
      constants_(std::move(constants)),
      builder_(builder) {
  builder.container.arguments.spend(values.size() + constant_data_.size());
  for (const Table& entry : values) {
    const Table table = entry.choice(value::kUnion);
    const bool is_plain = entry.tag(value::kUnion) == kPlainTensor;
    require(is_plain && table.number<int16_t>(value::kType) == kFloat32, ErrorCode::unsupported,
            "an XNNPACK delegate is ", is_plain ? "not in float32" : "quantised",
            ", and only float32 ones can be read back; export the model without the XNNPACK "
            "partitioner, or as a .pt2");
    const Shape shape = table.numbers<uint32_t>(value::kSizes);
    element_count(shape);
    tensors_[table.number<Id>(value::kId)] = {shape, table.number<uint32_t>(value::kConstant),
                                              table.number<uint32_t>(value::kArgument)};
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
  expect_valid(find(id).constant == 0, "the XNNPACK graph writes to its constant ", id);
  tensors_[id].variable = variable;
}

void Tensors::load(Id id, const Axes& order, bool is_parameter) {
  if (find(id).variable) return;
  Tensor& tensor = tensors_[id];
  expect_valid(tensor.constant != 0, "the XNNPACK graph reads tensor ", id, " before writing it");
  const Shape shape = order.empty() ? tensor.shape : permuted(tensor.shape, inverse_order(order));
  const bool may_train = !builder_.method.joint && (is_parameter || element_count(shape) > 1);
  WeightSource source{.layout = {DType::float32, shape, order},
                      .role = may_train ? Weight::Role::parameter : Weight::Role::constant,
                      .requires_grad = may_train && is_parameter};
  const Table& entry = item_at(constant_data_, tensor.constant, "XNNPACK constant");
  if (const std::string_view key = entry.string(data::kKey); key.empty()) {
    source.bytes = constants_.slice(entry.number<uint64_t>(data::kOffset),
                                    entry.number<uint64_t>(data::kSize));
  } else {
    source.bytes = builder_.container.named_data(key);
    if (!source.bytes) source.external_key = key;
  }
  tensor.variable = builder_.add_weight(source);
  tensor.order = order;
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
