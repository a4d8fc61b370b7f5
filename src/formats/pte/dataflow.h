// Recovers who feeds whom from the addresses at which a plan reads and writes.
//
// A plan reuses memory, and a view of fixed shape is no instruction: it is just another value at
// the same address. So a value is whatever was last written where it lies.
#pragma once

#include <map>

#include "formats/pte/builder.h"
#include "formats/pte/plan.h"

namespace penlight::formats::pte {

/// The contents of memory at one point of a plan. A branch works on a copy.
class Dataflow {
 public:
  Dataflow(const Plan& plan, Builder& builder) : plan_(&plan), builder_(&builder) {}

  /// A literal, a variable or a list of those. Reading a view adds its calls.
  Argument read(size_t index);
  /// Throws unless the value is a tensor.
  Variable read_tensor(size_t index);

  void write(size_t index, Variable contents);
  /// Says that the value is a view of what its address holds, made by a call.
  void alias(size_t index, Variable view);

  /// Whether the last thing written where the value lies was `contents`.
  bool holds(size_t index, Variable contents) const;

  size_t size() const { return slots_.size() + readings_.size(); }

 private:
  struct Slot {
    Variable contents;
    /// The value that was written, and the offset just past it.
    size_t value = 0;
    uint64_t end = 0;
  };

  /// How a value read while its slot had these contents.
  struct Reading {
    Variable contents;
    Variable result;
  };

  Variable view(Variable contents, const Value& source, const Value& target);

  const Plan* plan_;
  Builder* builder_;
  /// No two overlap.
  std::map<Address, Slot> slots_;
  std::map<size_t, Reading> readings_;
};

}  // namespace penlight::formats::pte
