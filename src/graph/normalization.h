// Formulas whose gradient is cheaper, or more exact, than that of their parts.
#pragma once

#include "graph/graph.h"

namespace penlight::graph {

Value softmax(Value x, int64_t axis);
Value log_softmax(Value x, int64_t axis);

/// A row that is all minus infinity gives zeros, where softmax gives NaN.
Value safe_softmax(Value x, int64_t axis);

/// The means of a float32 tensor over all axes but the last. A second result is the biased
/// variances. No gradient passes.
Value moments(Value x);

struct Normalized {
  Value output;
  /// The statistics keep their axes, with size 1, and pass no gradient. The variance is biased.
  Value mean;
  Value variance;
};

/// (x - mean) / sqrt(variance + epsilon) * weight + bias, with statistics over `axes`: batch,
/// layer, group and instance norms. The weight and the bias broadcast to x, and either may be
/// absent.
Normalized normalize(Value x, const Axes& axes, Value weight, Value bias, double epsilon);

}  // namespace penlight::graph
