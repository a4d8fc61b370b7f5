// The arguments of one call, as operators read them.
#pragma once

#include <optional>
#include <vector>

#include "aten/memory.h"
#include "aten/operator.h"
#include "aten/schema.h"

namespace penlight::aten {

/// The variables of one run of a body. A number is a `scalar` node; a real one is float64.
class Scope {
 public:
  Scope(Graph& graph, Memory& memory, size_t variable_count)
      : graph_(graph), memory_(memory), variables_(variable_count) {}

  void define(formats::Variable variable, const Alias& alias) {
    variables_[variable.index] = alias;
  }

  /// Cuts each bounded variable down to the lengths that have been fixed.
  void apply_fixed_lengths() {
    for (Alias& x : variables_) x = memory_.with_fixed_lengths(x);
  }

  /// A literal number gets a storage of its own.
  Alias alias(const formats::Argument& argument) const;

  Memory& memory() const { return memory_; }
  /// Absent for None.
  Value value(const formats::Argument& argument) const;

 private:
  Graph& graph_;
  Memory& memory_;
  std::vector<Alias> variables_;
};

class Arguments {
 public:
  Arguments(const Scope& variables, std::vector<Parameter> given, DType widest);

  /// The type that the call's floating-point tensors are promoted to.
  DType promoted_type() const;

  const Scope& scope;
  std::vector<Parameter> parameters;
  /// If present, it is read in place of the first argument.
  Value first;
  /// As `Context::widest_type` gives it.
  DType widest_type;
  /// The floating-point type that the call's `dtype` argument asks it to compute in and to give.
  std::optional<DType> requested_type;

 private:
  /// Found when it is first asked for, since that reads every argument.
  mutable std::optional<DType> promoted_type_;
};

}  // namespace penlight::aten
