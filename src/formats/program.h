// A model as its file describes it, whatever the format: ATen calls and named weights.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor.h"
#include "formats/expression.h"

namespace penlight::formats {

/// Names one result within a body: a tensor or a number. Each variable is defined once, before it
/// is used, and its index is below the body's `variable_count`; readers guarantee both.
struct Variable {
  uint32_t index = 0;
};

struct Body;

/// A complex type, by that of its two parts.
struct ComplexType {
  DType part = DType::float32;
};

struct ComplexNumber {
  double real = 0;
  double imaginary = 0;
};

/// Devices, layouts and memory formats do not affect values, and are given as none.
struct Argument {
  using List = std::vector<Argument>;

  std::variant<std::monostate, bool, int64_t, double, std::string, DType, Variable, List,
               std::shared_ptr<const Body>, ComplexType, ComplexNumber>
      value;
};

struct NamedArgument {
  std::string name;  // empty if the argument is given by position
  Argument argument;
};

struct Call {
  /// Namespace and name, such as "aten.conv2d", "aten.add_", "_operator.mul" or
  /// "higher_order.cond".
  std::string target;
  /// Such as "default" or "Tensor". For an out variant, that of its functional form.
  std::string overload;
  /// Those left at their default may be absent.
  std::vector<NamedArgument> arguments;
  /// With lists flattened; an unused result may be left unnamed.
  std::vector<std::optional<Variable>> results;
  /// The type of the first result, where the file gives it in place of a `dtype` argument.
  std::optional<DType> result_dtype;
  /// Whether that is the type of a complex result's parts.
  bool gives_complex = false;
  /// Where the call is in the user's model, for messages: "features.3 (model.py:41)".
  std::string place;
  /// The path of the innermost module that made the call; empty for the root, or if unknown.
  std::string module;
  /// Whether the reader added it, for something that the file says elsewhere than in a call.
  bool implied = false;
};

/// Straight-line code: a method, or a region or branch within one.
struct Body {
  uint32_t variable_count = 0;
  /// Of a method, the user's inputs; its weights name their own variables.
  std::vector<Variable> inputs;
  std::vector<Call> calls;
  /// Of a method, the user's outputs.
  std::vector<Argument> outputs;
};

struct Dimension {
  /// The size at export, or a dynamic dimension's example.
  int64_t size = 0;
  /// Empty if the size is fixed. Dimensions with the same symbol have the same size.
  std::string symbol;
  int64_t minimum = 0;
  int64_t maximum = kMaxElements;
};

struct Input {
  std::string name;
  DType dtype = DType::float32;
  std::vector<Dimension> dimensions;
  /// If so, a last dimension of 2 holds the parts.
  bool is_complex = false;
};

struct Weight {
  enum class Role : uint8_t {
    parameter,
    buffer,    // in the state dict, but not trained
    constant,  // not in the state dict: a constant or a non-persistent buffer
  };

  /// A tied weight has several.
  std::vector<std::string> names;
  Role role = Role::parameter;
  bool requires_grad = false;
  /// In PyTorch's shape and order. It may lie in the mapped file, so never write to it.
  core::Tensor value;
  /// If so, the value has a last dimension of 2 more, for the parts.
  bool is_complex = false;
  /// False if the file holds no value, and `value` is a guess.
  bool stored = true;
  /// All the variables that stand for this weight.
  std::vector<Variable> variables;
  /// The weight's value after a call, where the body is functional and does not write in place.
  std::optional<Variable> update;
  /// The gradient that a joint method computes for it.
  std::optional<Variable> gradient;
  /// Its key in a .ptd, if the model keeps it outside itself.
  std::string external_key;
  /// Its axes from outermost to innermost as ExecuTorch stores them; empty means row-major.
  Axes stored_order;
  /// Where its elements lay in PyTorch.
  struct Placement {
    /// The first of the method's weights that had the same storage, if that is another.
    std::optional<size_t> first;
    int64_t offset = 0;
    Strides strides;
  } placement;

  /// Whether strides that count from the start of its storage mean the same for `value`.
  bool was_row_major() const {
    return placement.offset == 0 &&
           (placement.strides.empty() || is_dense(value.shape(), placement.strides));
  }
};

struct Method {
  std::string name;
  /// One for each of the body's inputs.
  std::vector<Input> inputs;
  /// What the sizes of the inputs must meet, beyond their dimensions' symbols and bounds.
  std::vector<Expression> conditions;
  /// One that could not be read, if any. The others then allow only the exported sizes.
  std::string unread_condition;
  /// One for each of the body's outputs.
  std::vector<std::string> output_names;
  /// In the order of PyTorch's state dict, as far as the file shows it.
  std::vector<Weight> weights;
  Body body;
  /// Whether the body holds its own backward pass.
  bool joint = false;
  /// Whether `penlight.export` wrote it, and so is no remedy. A weight's name then means the same
  /// in all of the file's methods.
  bool from_penlight = false;
  /// Why a backward pass derived from the body would not be PyTorch's; empty if it would.
  std::string training_obstacle;
  /// The paths of PyTorch's modules, as `named_modules` lists them; empty if the file has none.
  std::vector<std::string> modules;
};

struct Program {
  /// What messages call the file.
  std::string name;
  std::vector<Method> methods;
  /// "pt2" or "pte".
  std::string format;
  /// What `penlight.export` has put in the folder "extra" of a .pt2, by name.
  std::map<std::string, Buffer, std::less<>> extra_files;
};

}  // namespace penlight::formats
