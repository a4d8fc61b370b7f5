// Factorisations of small matrices, batched along the leading axes. Each is a loop over the columns
// whose steps are elementwise, and gets its gradient from those steps. That keeps a matrix for
// each.
#pragma once

#include <functional>

#include "aten/formulas.h"

namespace penlight::aten::matrices {

Table elimination_operators();
Table cholesky_operators();
Table householder_operators();
Table singular_value_operators();

// ---- steps.cpp ----

/// Gives new carries from the old ones, the invariants, and the step's number.
using Step = std::function<Values(const Values& carries, const Values& invariants, Value k)>;
/// The last carries.
Values repeat(const Values& carries, const Values& invariants, int64_t steps, const Step& step,
              bool backwards = false);

/// x as floats; throws unless it is square.
Value square(Value x);
/// The numbers of x's rows, as a column, and of its columns, as a row.
Value row_numbers(Value x);
Value column_numbers(Value x);
/// The axis stays, with size 1.
Value row_at(Value x, Value k);
Value column_at(Value x, Value k);
/// x[..., order[..., i, 0], :].
Value reordered(Value x, Value order);

Value identity_like(Value x);
Value upper_part(Value x);
/// The symmetric matrix with x's lower triangle. As in PyTorch, its gradient is that of (x + x^T)
/// / 2.
Value symmetric(Value x);
/// x, with the batch axes that it and the other broadcast to.
Value with_batch_of(Value x, Value other);
/// LAPACK's: as int32, the place from 1 of the first true flag along the last axis, or else 0.
Value info_of(Value flags);
/// Fails the run unless that is 0.
void require_no_info(Context& context, Value info, const char* fault);

// ---- elimination.cpp ----

/// a^-1 b, reading only one triangle of a, and with `is_unit` not its diagonal.
Value substitute(Value a, Value b, bool is_upper, bool is_unit = false);
Value inverse(Context& context, Value a);

// ---- singular_values.cpp ----

/// From the largest.
Value singular_values(Value a);

}  // namespace penlight::aten::matrices
