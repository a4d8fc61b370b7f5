// How an XNNPACK tensor is quantised, as the calls that an undelegated model has in its place.
#pragma once

#include "formats/pte/builder.h"
#include "formats/pte/flatbuffer.h"

namespace penlight::formats::pte::xnnpack {

class Quantization {
 public:
  /// Reads an item of the graph's values. Throws `unsupported` for 16-bit floats and 4-bit weights.
  explicit Quantization(const Table& value);
  Quantization() = default;

  /// The table with the tensor's shape and place.
  const Table& tensor() const { return tensor_; }
  /// The type of its elements in a file, and in the delegate's arguments.
  DType stored_type() const { return stored_type_; }
  bool is_per_channel() const;

  /// Of a per-channel tensor: the axis, and either the constant that holds its scales or, if that
  /// is 0, the scales themselves.
  int64_t axis() const;
  uint32_t scales_constant() const;
  std::vector<float> scales() const;

  /// From float32 to the stored type, and back. Neither adds a call for a float32 tensor.
  Variable encode(Variable x, Builder& builder) const;
  Variable decode(Variable stored, Builder& builder) const;
  Variable decode_channels(Variable stored, Variable scales, int64_t axis, Builder& builder) const;

 private:
  Variable convert_tensor(const char* name, Variable x, Builder& builder) const;
  Variable round_rows(Variable x, Builder& builder) const;

  Table tensor_;
  Table parameters_;
  uint8_t kind_ = 0;
  DType stored_type_ = DType::float32;
};

}  // namespace penlight::formats::pte::xnnpack
