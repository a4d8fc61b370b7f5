// The formulas that several families of neural-network operators are built from.
#pragma once

#include <limits>

#include "aten/operator.h"

namespace penlight::aten::nn {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value relu(Value x);
Value log_sigmoid(Value x);

/// max(x, lowest), whose gradient passes at the bound too, as that of `clamp` does.
Value at_least(Value x, double lowest);

/// x * transposed(weight) + bias along the last axis. The bias may be absent.
Value linear(Value x, Value weight, Value bias);

/// x * weight + bias; either may be absent.
Value affine(Value x, Value weight, Value bias);

/// Zeroes elements with probability p and scales the rest, unless this is evaluation.
Value dropout(Context& context, Value x, double p, bool train);

/// The p-norm, whose gradient at the origin is zero. The axes stay, with size 1.
Value p_norm(Value x, double p, const Axes& axes);

/// Zero, but with the given slope with respect to a finite x.
Value slope_only(Value x, Value slope);

/// A vector, shaped to broadcast along one axis of x. Absent if the vector is.
Value along(Value vector, Value x, int64_t axis);

/// first, first + 1, ..., end - 1.
Axes axis_range(int64_t first, int64_t end);

/// Every axis of x but one.
Axes axes_except(Value x, int64_t axis);

/// x with `count` axes, from `first`, replaced by axes of the given sizes.
Value regroup(Value x, int64_t first, int64_t count, const Shape& sizes);

/// The slice at one position, without the axis.
Value slice_at(Value x, int64_t axis, int64_t position);

/// How the losses of single samples are combined, in PyTorch's numbering.
inline constexpr int64_t kUnreduced = 0;
inline constexpr int64_t kMean = 1;
inline constexpr int64_t kSum = 2;

Value reduce_loss(Value losses, int64_t reduction);

}  // namespace penlight::aten::nn
