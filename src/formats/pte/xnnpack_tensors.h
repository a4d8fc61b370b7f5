// The tensors of an XNNPACK graph, by the ids that its nodes use.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "formats/pte/builder.h"
#include "formats/pte/flatbuffer.h"
#include "formats/pte/xnnpack_quantization.h"

namespace penlight::formats::pte::xnnpack {

using Id = uint32_t;
/// In place of a bias.
inline constexpr Id kAbsent = UINT32_MAX;

class Tensors {
 public:
  Tensors(const std::vector<Table>& values, std::vector<Table> constant_data, Buffer constants,
          Builder& builder);

  /// As the graph stores it, at its largest if it is dynamic.
  const Shape& shape(Id id) const;
  /// Its position among the delegate's arguments.
  uint32_t argument(Id id) const;

  /// Nodes read and write float32. What is written to a quantised tensor is rounded to its levels.
  void define(Id id, Variable variable);

  /// The delegate's arguments are in each tensor's own type.
  void define_argument(Id id, Variable stored);
  Variable read_argument(Id id);

  /// A constant becomes a weight when it is first read.
  Variable read(Id id);

  /// A layer's filter or bias, in PyTorch's shape, whose axes the graph stores in this order.
  /// None if it is absent.
  Argument parameter(Id id, const Axes& order = {});

 private:
  struct Tensor {
    Shape shape;
    uint32_t constant = 0;
    uint32_t argument = 0;
    Quantization quantization;
    std::optional<Variable> stored;
    /// In PyTorch's shape; `order` gives the graph's.
    std::optional<Variable> variable;
    Axes order;
  };

  const Tensor& find(Id id) const;
  void load(Id id, const Axes& order, bool is_parameter);
  Variable add_constant(WeightSource source, uint32_t constant);
  Variable load_scales(const Quantization& quantization, int64_t count);

  std::map<Id, Tensor> tensors_;
  std::vector<Table> constant_data_;
  Buffer constants_;
  Builder& builder_;
};

}  // namespace penlight::formats::pte::xnnpack
