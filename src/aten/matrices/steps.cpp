#include <algorithm>

#include "aten/matrices/matrices.h"
#include "graph/iteration.h"

namespace penlight::aten::matrices {

Values repeat(const Values& carries, const Values& invariants, int64_t steps, const Step& step,
              bool backwards) {
  if (steps == 0 || std::ranges::any_of(carries, [](Value x) { return x.size() == 0; })) {
    return carries;
  }
  Iteration loop(carries, {}, invariants, steps, backwards);
  return loop.finish(step(loop.carries, loop.invariants, loop.position()));
}

Value square(Value x) {
  expect(x.rank() >= 2 && x.size(-1) == x.size(-2), "a matrix of shape ", x.shape(),
         " is not square");
  return floating(x);
}

Value row_numbers(Value x) { return unsqueeze(iota(x.graph(), x.size(-2)), 1); }
Value column_numbers(Value x) { return iota(x.graph(), x.size(-1)); }
Value row_at(Value x, Value k) { return take_slices(x, -2, flat(k)); }
Value column_at(Value x, Value k) { return take_slices(x, -1, flat(k)); }

Value reordered(Value x, Value order) { return gather(x, -2, broadcast(order, x.shape())); }

Value identity_like(Value x) {
  return broadcast(cast(equal(row_numbers(x), column_numbers(x)), x.dtype()), x.shape());
}

Value upper_part(Value x) { return where(row_numbers(x) <= column_numbers(x), x, 0); }

Value symmetric(Value x) {
  x = square(x);
  const Value mirrored = where(row_numbers(x) >= column_numbers(x), x, transposed(x));
  const Value change = x - stop_gradient(x);
  return stop_gradient(mirrored) + (change + transposed(change)) * 0.5;
}

Value with_batch_of(Value x, Value other) {
  Shape shape = other.shape();
  expect(x.rank() >= 2 && other.rank() >= 2, "a matrix needs two dimensions");
  std::fill(shape.end() - 2, shape.end(), 1);
  return broadcast(x, broadcast_shapes(x.shape(), shape));
}

Value info_of(Value flags) {
  const Value unseen = equal(scan(wide(flags), -1, Reduction::sum), 0);
  const Value before = squeeze(sum(wide(unseen), {-1}), -1);
  return cast(where(before < flags.size(-1), before + 1, 0), DType::int32);
}

void require_no_info(Context& context, Value info, const char* fault) {
  context.guard(
      check(wide(info), {0, 0, ErrorCode::invalid_argument,
                         text(context.place(), ": the matrix is ", fault, " (at pivot {})")}));
}

}  // namespace penlight::aten::matrices
