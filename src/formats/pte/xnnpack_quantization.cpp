#include "formats/pte/xnnpack_quantization.h"

namespace penlight::formats::pte::xnnpack {
namespace {

// clang-format off
namespace quantized { constexpr Field kUnion = 0, kTensor = 0, kParameters = 1, kType = 0; }
namespace per_tensor { constexpr Field kScale = 0, kZero = 1; }
namespace per_channel { constexpr Field kScales = 0, kAxis = 1, kConstant = 2; }
namespace per_row { constexpr Field kAxisCount = 0; }

constexpr uint8_t kQuantizedTensor = 2;
constexpr uint8_t kNotQuantized = 0, kPerChannel = 1, kPerTensor = 2, kPerRow = 3;

enum class Datatype : int16_t {
  float32 = 1, int8 = 3, uint8, int32, channels_int8, channels_int32, dynamic_int8 = 9,
};
// clang-format on

/// Absent for what we cannot read. A dynamic tensor's levels never leave the graph.
std::optional<DType> type_in_file(Datatype type, uint8_t kind) {
  const auto if_kind = [&](uint8_t wanted, DType dtype) {
    return kind == wanted ? std::optional(dtype) : std::nullopt;
  };
  switch (type) {
    case Datatype::float32:
      return if_kind(kNotQuantized, DType::float32);
    case Datatype::int8:
      return if_kind(kPerTensor, DType::int8);
    case Datatype::uint8:
      return if_kind(kPerTensor, DType::uint8);
    case Datatype::int32:
      return if_kind(kPerTensor, DType::int32);
    case Datatype::channels_int8:
      return if_kind(kPerChannel, DType::int8);
    case Datatype::channels_int32:
      return if_kind(kPerChannel, DType::int32);
    case Datatype::dynamic_int8:
      return if_kind(kPerRow, DType::float32);
  }
  return std::nullopt;
}

const Call& call_quantized(Builder& builder, const char* name,
                           std::initializer_list<Argument> arguments, size_t result_count = 1) {
  Call call{text("quantized_decomposed.", name), "default"};
  for (const Argument& argument : arguments) call.arguments.push_back({{}, argument});
  return builder.add(std::move(call), result_count);
}

/// Calls `name(x, scale, zero, lowest, highest, dtype)` with all the levels of the type.
Variable convert_levels(Builder& builder, const char* name, Variable x, const Argument& scale,
                        const Argument& zero, DType dtype) {
  const int64_t lowest = dtype == DType::uint8 ? 0 : dtype == DType::int8 ? INT8_MIN : INT32_MIN;
  const int64_t highest = dtype == DType::uint8 ? UINT8_MAX : -lowest - 1;
  return call_quantized(builder, name, {{x}, scale, zero, {lowest}, {highest}, {dtype}})
      .results[0]
      .value();
}

}  // namespace

Quantization::Quantization(const Table& value) : tensor_(value.choice(quantized::kUnion)) {
  if (value.tag(quantized::kUnion) == kQuantizedTensor) {
    kind_ = tensor_.tag(quantized::kParameters);
    parameters_ = tensor_.choice(quantized::kParameters);
    tensor_ = tensor_.table(quantized::kTensor);
  }
  const std::optional<DType> dtype =
      type_in_file(Datatype{tensor_.number<int16_t>(quantized::kType)}, kind_);
  require(dtype.has_value(), ErrorCode::unsupported,
          "an XNNPACK delegate is not in float32 or int8, and only those can be read back; export "
          "the model without the XNNPACK partitioner, or as a .pt2");
  stored_type_ = dtype.value();
}

bool Quantization::is_per_channel() const { return kind_ == kPerChannel; }
int64_t Quantization::axis() const { return parameters_.number<int32_t>(per_channel::kAxis); }

uint32_t Quantization::scales_constant() const {
  return parameters_.number<uint32_t>(per_channel::kConstant);
}

std::vector<float> Quantization::scales() const {
  return parameters_.numbers<float, float>(per_channel::kScales);
}

Variable Quantization::encode(Variable x, Builder& builder) const {
  return kind_ == kPerRow ? round_rows(x, builder)
                          : convert_tensor("quantize_per_tensor", x, builder);
}

Variable Quantization::decode(Variable stored, Builder& builder) const {
  return kind_ == kPerRow ? stored : convert_tensor("dequantize_per_tensor", stored, builder);
}

Variable Quantization::decode_channels(Variable stored, Variable scales, int64_t axis,
                                       Builder& builder) const {
  const Argument unused{int64_t{0}};
  return call_quantized(builder, "dequantize_per_channel",
                        {{stored}, {scales}, {}, {axis}, unused, unused, {stored_type_}})
      .results[0]
      .value();
}

Variable Quantization::convert_tensor(const char* name, Variable x, Builder& builder) const {
  if (kind_ == kNotQuantized) return x;
  expect_valid(kind_ == kPerTensor, "only an XNNPACK graph's constants can have several scales");
  return convert_levels(builder, name, x, {double{parameters_.number<float>(per_tensor::kScale)}},
                        {int64_t{parameters_.number<int32_t>(per_tensor::kZero)}}, stored_type_);
}

/// XNNPACK chooses a scale and a zero for each row, which spans the last few axes.
Variable Quantization::round_rows(Variable x, Builder& builder) const {
  const int64_t axes = parameters_.number<int32_t>(per_row::kAxisCount);
  const Variable rows = builder.call("flatten.using_ints", {{x}, {-axes}, {int64_t{-1}}});
  const auto grid =
      call_quantized(builder, "choose_qparams_per_token_asymmetric", {{rows}, {DType::int8}}, 2)
          .results;
  const auto convert = [&](const char* name, Variable from) {
    return convert_levels(builder, name, from, {grid[0].value()}, {grid[1].value()}, DType::int8);
  };
  const Variable rounded = convert("dequantize_per_token", convert("quantize_per_token", rows));
  return builder.call("reshape_as", {{rounded}, {x}});
}

}  // namespace penlight::formats::pte::xnnpack
