// What an operator may ask of the tracer, beyond its arguments.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace penlight::aten {

class Context {
 public:
  virtual graph::Graph& graph() = 0;

  /// Whether dropout, norms and attention are to behave as in eval, whatever their flags say.
  virtual bool evaluating() const = 0;

  /// Whether the model has 16-bit weights or inputs. It then runs as its float32 version would, and
  /// a cast back to 16 bits must not round.
  virtual bool is_widened_model() const = 0;

  /// float64, but float32 if the model is float64 throughout: it then runs as its float32 version.
  virtual DType widest_type() const = 0;

  /// A key for `random_like` that no other call has. Marks the call as training work.
  virtual graph::Value random_key() = 0;

  /// Says that this call is random or depends on the rest of the batch.
  virtual void mark_training_work() = 0;

  /// Makes the run fail if this `check` does, even if nothing uses its value.
  virtual void guard(graph::Value check) = 0;

  /// The operator and its place in the model, for the message of a check.
  virtual std::string place() const = 0;

  /// Overwrites the argument of a parameter that the schema marks with "!"; no gradient passes.
  /// A call whose `training` or `use_input_stats` is the literal False must write nothing.
  virtual void write(std::string_view parameter, graph::Value value) = 0;

  /// Says that the results are the two parts of one complex tensor.
  virtual void mark_complex() = 0;

  /// x, a result of the operator, of which only the first `length` positions along the axis count.
  /// The length is an int64 with no axes (see `bounded/bounded.h`).
  virtual graph::Value limit(graph::Value x, int64_t axis, graph::Value length) = 0;

 protected:
  ~Context() = default;
};

}  // namespace penlight::aten
