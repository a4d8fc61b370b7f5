// The primitives, and what the compiler knows of each. `primitives.cpp` has their rows. Two more
// tables have the same keys: the gradients in `autodiff/rules.cpp`, and the kernels in
// `plan/bind.cpp`.
#pragma once

#include <cstdint>
#include <vector>

namespace penlight::graph {

class Value;
struct Node;

/// The function in `graph/` with a primitive's name builds it. The order means nothing.
enum class Primitive : uint8_t {
  input,
  constant,
  scalar,
  reshape,
  permute,
  broadcast,
  slice,
  strided,
  stop_gradient,
  map,
  reduce,
  concatenate,
  pad,
  gather,
  scatter,
  check,
  scan,
  argsort,
  decode,
  pack,
  encoded,
  matmul,
  convolution,
  convolution_input_gradient,
  convolution_filter_gradient,
  moments,
  max_pool,
  max_pool_gradient,
  sum_pool,
  sum_pool_gradient,
  attention,
  attention_gradient,
  cached_attention,
  recurrence,
  recurrence_gradient,
  iterate,
  fourier,
  suppress,
  align_regions,
  align_regions_gradient,
  integer_pack,
  integer_convolution,
  integer_add,
  to_levels,
  from_levels,
  integer_max_pool,
  quantize,
  dequantize,
  saturate,
  softmax,
  log_softmax,
  normalize,
  linear_cross_entropy,
  count,
};

/// How far a graph has come, in order.
enum class Stage : uint8_t {
  traced,      // with its backward pass and its update
  integer,     // quantised layers are on integer primitives
  simplified,  // formulas are written out
  laid_out,    // as `passes/layout.h` describes
};

struct Definition {
  /// How a plan gets the result.
  enum class Kind : uint8_t {
    source,   // it is there already
    view,     // it shows elements that are stored, and computes none
    loop,     // by elementwise work, which the planner fuses
    kernel,   // by a kernel of its own
    formula,  // from its decomposition; it is whole only until autodiff has seen it
  };

  Primitive key = {};
  const char* name = "";
  Kind kind = Kind::kernel;
  /// How many it takes; -1 if that varies.
  int operand_count = 0;
  /// The shape rule: builds the node anew over these operands, which checks them. Null where the
  /// node alone knows its results' types, and in a selective build, which verifies nothing.
  Value (*rebuild)(const Node& node, const std::vector<Value>& operands) = nullptr;
  /// The first and the last stage that may hold it.
  Stage since = Stage::traced;
  Stage until = Stage::laid_out;
  /// The results in simpler primitives.
  std::vector<Value> (*decompose)(const Node& node) = nullptr;
  /// The arithmetic of a product, which outweighs its traffic; null for anything else.
  int64_t (*flops)(const Node& node) = nullptr;
};

const Definition& definition_of(Primitive primitive);

}  // namespace penlight::graph
