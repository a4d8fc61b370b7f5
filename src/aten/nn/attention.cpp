// Scaled dot-product attention, on [..., heads, positions, features].
#include <algorithm>
#include <cmath>

#include "aten/nn/causality.h"
#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/operands.h"

namespace penlight::aten::nn {
namespace {

/// Under a causal mask, long sequences go in bands of queries, and each band leaves out the keys
/// that none of its queries sees. That saves up to nearly half of the work and of the stored
/// scores.
constexpr int64_t kFewestQueries = 128;
constexpr int64_t kMostBands = 8;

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

struct Attention {
  Value query;
  Value key;
  Value value;
  /// What is added to the scores: minus infinity where a query may not look. Absent if nothing is.
  Value bias;
  /// The queries that may look nowhere, and give zeros. Absent if there can be none.
  Value blind;
};

/// `length` positions along the axis, unless x is absent or is repeated along it.
Value part_of(Value x, int64_t axis, int64_t start, int64_t length) {
  return !x || x.rank() < -axis || x.size(axis) == 1 ? x : slice(x, axis, start, length);
}

/// Some of the queries, with the first few keys.
Attention band_of(const Attention& whole, int64_t first, int64_t queries, int64_t keys) {
  return {slice(whole.query, -2, first, queries), slice(whole.key, -2, 0, keys),
          slice(whole.value, -2, 0, keys),
          part_of(part_of(whole.bias, -2, first, queries), -1, 0, keys),
          part_of(whole.blind, -2, first, queries)};
}

void apply_masks(Attention& attention, Value mask, bool is_causal) {
  Value& bias = attention.bias;
  bias = mask && mask.dtype() == DType::boolean ? where(mask, 0, -kInfinity) : mask;
  const Shape square = {attention.query.size(-2), attention.key.size(-2)};
  if (is_causal) {
    Graph& graph = attention.query.graph();
    const Value visible = positions(graph, square, 1) <= positions(graph, square, 0);
    bias = affine(where(visible, 0, -kInfinity), {}, bias);
  }
  if (!mask) return;
  // The mask shows which queries are blind, and is smaller than the scores.
  attention.blind = reduce(equal(at_least_1d(bias), -kInfinity), Reduction::minimum, {-1});
  bias = where(attention.blind, 0, bias);
}

Value attention(Context& context, Value query, Value key, Value value, Value mask, double dropout_p,
                bool is_causal, std::optional<double> scale, bool share_heads) {
  const auto product = share_heads ? matmul_sharing_heads : matmul;
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  const auto attend = [&](const Attention& band) {
    const Value scores = affine(product(band.query, transposed(band.key)) * factor, {}, band.bias);
    const Value y = product(dropout(context, softmax(scores, -1), dropout_p, true), band.value);
    return band.blind ? where(band.blind, 0, y) : y;
  };
  Attention whole = {query, key, value};
  apply_masks(whole, mask, is_causal);

  const int64_t queries = query.size(-2);
  const int64_t keys = key.size(-2);
  const int64_t count = std::min(queries / kFewestQueries, kMostBands);
  if (count < 2 || !whole.bias || keys < 2 || keys != value.size(-2)) return attend(whole);
  // Slices would hide a mask that does not fit.
  broadcast_shapes(whole.bias.shape(), {queries, keys});
  const int64_t lookahead = is_causal ? 0 : lookahead_of(mask).value_or(keys);
  if (lookahead >= keys - queries / 2) return attend(whole);
  Values bands;
  for (int64_t index = 0; index < count; ++index) {
    const int64_t first = queries * index / count;
    const int64_t end = queries * (index + 1) / count;
    const int64_t seen = std::clamp<int64_t>(end + lookahead, 1, keys);
    bands.push_back(attend(band_of(whole, first, end - first, seen)));
  }
  return concatenate(bands, -2);
}

constexpr Operator kAttentionRows[] = {
    op<attention>("scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
                  "is_causal=False, scale=None, enable_gqa=False)"),
};

}  // namespace

Table attention_operators() { return kAttentionRows; }

}  // namespace penlight::aten::nn
