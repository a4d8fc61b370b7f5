// Collects the calls and the weights of a method that is being read.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/program.h"
#include "formats/pte/container.h"
#include "formats/pte/layout.h"

namespace penlight::formats::pte {

Argument list_of(std::span<const int64_t> numbers);

/// What a file says of a weight.
struct WeightSource {
  Layout layout;
  Weight::Role role = Weight::Role::constant;
  bool requires_grad = false;
  /// If empty, the weight is named by its role and position.
  std::string_view name;
  /// With neither bytes nor a key, the weight is all zeros and not `stored`.
  std::optional<Buffer> bytes;
  std::string_view external_key;
};

class Builder {
 public:
  Builder(Container& source, std::string_view method_name);

  /// Branches share the method's numbering.
  Variable new_variable() { return {method.body.variable_count++}; }

  /// Appends the call, and gives it new variables for that many results.
  const Call& add(Call call, size_t result_count);

  /// Appends a call of "aten.`name`", which may end in ".overload", with one result.
  Variable call(std::string_view name, std::initializer_list<Argument> arguments);

  /// Adds no call if the order moves no axis.
  Variable permute(Variable x, const Axes& order);
  Variable reshape(Variable x, const Shape& shape);

  /// An external weight is not `stored`, and its value has a type and a shape but no memory, until
  /// a file of weights supplies it.
  Variable add_weight(const WeightSource& source);

  Container& container;
  Method method;
  /// Given to the calls that follow.
  std::string place;

 private:
  std::string next_name(Weight::Role role);

  std::map<Weight::Role, size_t> nameless_counts_;
};

}  // namespace penlight::formats::pte
