// Scaled dot-product attention, on [..., heads, positions, features].
#include <cmath>

#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/operands.h"

namespace penlight::aten::nn {
namespace {

/// A product in which consecutive heads of `a` share one head of `b`, which is never copied.
Value matmul_sharing_heads(Value a, Value b) {
  const int64_t heads = a.size(-3);
  const int64_t shared = b.size(-3);
  if (heads == shared) return matmul(a, b);
  expect(shared > 0 && heads % shared == 0, heads, " query heads do not divide among ", shared);
  const Value product =
      matmul(regroup(a, a.rank() - 3, 1, {shared, heads / shared}), unsqueeze(b, -3));
  return regroup(product, product.rank() - 4, 2, {heads});
}

/// What is added to the scores: minus infinity where a query may not look. Absent if nothing is.
Value score_bias(Value mask, bool is_causal, Value scores) {
  const Value bias = mask && mask.dtype() == DType::boolean ? where(mask, 0, -kInfinity) : mask;
  if (!is_causal) return bias;
  const Shape square = {scores.size(-2), scores.size(-1)};
  const Value visible =
      positions(scores.graph(), square, 1) <= positions(scores.graph(), square, 0);
  return affine(where(visible, 0, -kInfinity), {}, bias);
}

Value attention(Context& context, Value query, Value key, Value value, Value mask, double dropout_p,
                bool is_causal, std::optional<double> scale, bool share_heads) {
  const auto product = share_heads ? matmul_sharing_heads : matmul;
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  const Value scores = product(query, transposed(key)) * factor;
  const auto attend = [&](Value bias) {
    return product(dropout(context, softmax(affine(scores, {}, bias), -1), dropout_p, true), value);
  };
  const Value bias = score_bias(mask, is_causal, scores);
  if (!mask) return attend(bias);
  // A query that may look nowhere gives zeros. The mask shows which, and is smaller than the
  // scores.
  const Value blind = reduce(equal(at_least_1d(bias), -kInfinity), Reduction::minimum, {-1});
  return where(blind, 0, attend(where(blind, 0, bias)));
}

constexpr Operator kAttentionRows[] = {
    op<attention>("scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
                  "is_causal=False, scale=None, enable_gqa=False)"),
};

}  // namespace

Table attention_operators() { return kAttentionRows; }

}  // namespace penlight::aten::nn
