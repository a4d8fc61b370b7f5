// Matrix products and their kin.
#include <algorithm>

#include "aten/formulas.h"
#include "aten/matrices/matrices.h"
#include "aten/operands.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace {

/// beta x + alpha product. With a beta of zero, not even a NaN in x counts.
Value scaled_sum(Value x, Value product, double beta, double alpha) {
  if (alpha != 1) product = product * alpha;
  if (beta == 0) return product;
  return product + (beta == 1 ? x : x * beta);
}

Value add_product(Value x, Value a, Value b, double beta, double alpha) {
  return scaled_sum(x, matrix_product(a, b), beta, alpha);
}

Value add_products(Value x, Value a, Value b, double beta, double alpha) {
  return scaled_sum(x, squeeze(sum(matrix_product(a, b), {0}), 0), beta, alpha);
}

Value outer(Value a, Value b) {
  const Values x = promoted({a, b});
  return unsqueeze(x[0], -1) * x[1];
}

Value add_outer(Value x, Value a, Value b, double beta, double alpha) {
  return scaled_sum(x, outer(a, b), beta, alpha);
}

Value dot_along(Value a, Value b, int64_t axis) { return squeeze(sum(a * b, {axis}), axis); }

/// x as a matrix whose rows are indexed by some axes, and whose columns by the others.
Value as_matrix(Value x, Axes rows, const Axes& columns) {
  const Shape shape = {element_count(permuted(x.shape(), rows)),
                       element_count(permuted(x.shape(), columns))};
  rows.insert(rows.end(), columns.begin(), columns.end());
  return reshape(permute(x, rows), shape);
}

Value tensordot(Value a, Value b, Axes in_a, Axes in_b) {
  Shape shape;
  const auto free_axes = [&](Value x, Axes& contracted) {
    Axes axes = identity_order(x.rank());
    for (int64_t& axis : contracted) std::erase(axes, axis = wrap_axis(axis, x.rank()));
    for (const int64_t axis : axes) shape.push_back(x.size(axis));
    return axes;
  };
  const Axes rows = free_axes(a, in_a);
  const Axes columns = free_axes(b, in_b);
  expect(in_a.size() == in_b.size(), "dimensions ", in_a, " cannot be paired with ", in_b);
  // An axis of size 1 broadcasts, which is to sum its partner first.
  for (size_t i = 0; i < in_a.size(); ++i) {
    if (a.size(in_a[i]) == 1) b = sum(b, {in_b[i]});
    if (b.size(in_b[i]) == 1) a = sum(a, {in_a[i]});
  }
  return reshape(matrix_product(as_matrix(a, rows, in_a), as_matrix(b, in_b, columns)), shape);
}

Value inner(Value a, Value b) {
  return a.rank() == 0 || b.rank() == 0 ? a * b : tensordot(a, b, {-1}, {-1});
}

Value kronecker(Value a, Value b) {
  Shape outside;
  Shape inside;
  Shape shape;
  for (int64_t back = std::max(a.rank(), b.rank()); back > 0; --back) {
    const int64_t blocks = back <= a.rank() ? a.size(-back) : 1;
    const int64_t block = back <= b.rank() ? b.size(-back) : 1;
    outside.insert(outside.end(), {blocks, 1});
    inside.insert(inside.end(), {1, block});
    shape.push_back(element_count(Shape{blocks, block}));
  }
  return reshape(reshape(a, outside) * reshape(b, inside), shape);
}

Value cross(Value a, Value b, std::optional<int64_t> dim) {
  const int64_t axis = dim.value_or(std::ranges::find(a.shape(), 3) - a.shape().begin());
  expect(a.size(axis) == 3 && b.size(axis) == 3, "a cross product needs vectors of 3 elements");
  const auto turned = [&](Value x, int64_t by) {
    return slice(concatenate({x, x}, axis), axis, by, 3);
  };
  return turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1);
}

Value chain_product(const Values& factors) {
  expect(!factors.empty(), "there is nothing to multiply");
  Value product = factors[0];
  for (size_t i = 1; i < factors.size(); ++i) product = matrix_product(product, factors[i]);
  return product;
}

Value matrix_power(Context& context, Value x, int64_t exponent) {
  if (exponent < 0) {
    const Value inverse = matrices::inverse(context, x);
    return matrix_product(inverse, matrix_power(context, inverse, -(exponent + 1)));
  }
  if (exponent == 0) return matrices::identity_like(x);
  if (exponent == 1) return x;
  const Value even = matrix_power(context, matrix_product(x, x), exponent / 2);
  return exponent % 2 == 0 ? even : matrix_product(even, x);
}

constexpr Operator kProductRows[] = {
    op<matrix_product>("matmul|linalg_matmul|vdot(self, other)"),
    op<matrix_product>("mm.default|bmm.default(self, mat2)"),
    op<matrix_product>("mv(self, vec)"),
    op<matrix_product>("dot(self, tensor)"),
    op<add_product>("addmm.default(self, mat1, mat2, beta=1, alpha=1)"),
    op<add_product>("addmv(self, mat, vec, beta=1, alpha=1)"),
    op<add_product>("baddbmm.default(self, batch1, batch2, beta=1, alpha=1)"),
    op<add_products>("addbmm(self, batch1, batch2, beta=1, alpha=1)"),
    op<outer>("outer|ger(self, vec2)"),
    op<add_outer>("addr(self, vec1, vec2, beta=1, alpha=1)"),
    op<inner>("inner(self, other)"),
    op<dot_along>("linalg_vecdot(x, y, dim=-1)"),
    op<tensordot>("tensordot(self, other, dims_self, dims_other)"),
    op<kronecker>("kron(self, other)"),
    op<cross>("cross(self, other, dim=None)"),
    op<cross>("linalg_cross(self, other, dim=-1)"),
    op<chain_product>("linalg_multi_dot(tensors)"),
    op<matrix_power>("matrix_power|linalg_matrix_power(self, n)"),
};

}  // namespace

Table product_operators() { return kProductRows; }

}  // namespace penlight::aten
