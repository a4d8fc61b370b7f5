// Distances between vectors, and the losses that learn embeddings with them.
#include "aten/nn/formulas.h"
#include "aten/nn/tables.h"
#include "aten/operands.h"

namespace penlight::aten::nn {
namespace {

Value length(Value x, double p) { return squeeze(p_norm(at_least_1d(x), p, {-1}), -1); }

Value pairwise_distance(Value a, Value b, double p, double epsilon, bool keep_axis) {
  const Value distance = length(floating(a) - floating(b) + epsilon, p);
  return keep_axis ? unsqueeze(distance, -1) : distance;
}

/// From every row of a to every row of b.
Value cross_distances(Value a, Value b, double p) {
  return length(unsqueeze(a, -2) - unsqueeze(b, -3), p);
}

/// Between the rows of x, as the upper triangle of their table.
Value mutual_distances(Value x, double p) {
  const int64_t count = x.size(0);
  Values rows = {full(x.graph(), {DType::float32, {0}}, 0)};
  for (int64_t i = 1; i < count; ++i) {
    rows.push_back(length(slice(x, 0, i - 1, 1) - slice(x, 0, i, count - i), p));
  }
  return concatenate(rows, 0);
}

Value cosine_similarity(Value a, Value b, int64_t axis, double epsilon) {
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  const auto unit = [&](Value x) {
    x = at_least_1d(broadcast(floating(x), shape));
    const Value norm = p_norm(x, 2, {axis});
    // PyTorch raises the norm to epsilon without telling autograd.
    return x / (norm + stop_gradient(relu(epsilon - norm)));
  };
  return squeeze(sum(unit(a) * unit(b), {axis}), axis);
}

Value cosine_embedding_loss(Value a, Value b, Value target, double margin, int64_t reduction) {
  const auto dot = [](Value u, Value v) { return squeeze(sum(u * v, {-1}), -1); };
  const Value cosine = dot(a, b) / sqrt((dot(a, a) + 1e-12) * (dot(b, b) + 1e-12));
  const Value kind = floating(target);
  return reduce_loss(
      where(equal(kind, 1), 1 - cosine, where(equal(kind, -1), at_least(cosine - margin, 0), 0)),
      reduction);
}

Value triplet_margin_loss(Value anchor, Value positive, Value negative, double margin, double p,
                          double epsilon, bool swap, int64_t reduction) {
  const auto distance = [&](Value a, Value b) {
    return pairwise_distance(a, b, p, epsilon, false);
  };
  Value apart = distance(anchor, negative);
  if (swap) apart = minimum(apart, distance(positive, negative));
  return reduce_loss(at_least(margin + distance(anchor, positive) - apart, 0), reduction);
}

Value margin_ranking_loss(Value a, Value b, Value target, double margin, int64_t reduction) {
  return reduce_loss(at_least(margin - floating(target) * (a - b), 0), reduction);
}

Value hinge_embedding_loss(Value distance, Value target, double margin, int64_t reduction) {
  const Value kind = floating(target);
  return reduce_loss(where(equal(kind, 1), 0, at_least(margin - distance, 0)) +
                         where(equal(kind, -1), 0, distance),
                     reduction);
}

constexpr Operator kDistanceRows[] = {
    op<pairwise_distance>("pairwise_distance(x1, x2, p=2.0, eps=1e-06, keepdim=False)"),
    op<cross_distances>("cdist(x1, x2, p=2.0, compute_mode=None)"),
    op<cross_distances>("_cdist_forward(x1, x2, p, compute_mode?)"),
    op<mutual_distances>("pdist|_pdist_forward(self, p=2.0)"),
    op<cosine_similarity>("cosine_similarity(x1, x2, dim=1, eps=1e-08)"),
    op<cosine_embedding_loss>(
        "cosine_embedding_loss(input1, input2, target, margin=0.0, reduction=1)"),
    op<triplet_margin_loss>("triplet_margin_loss(anchor, positive, negative, margin=1.0, p=2.0, "
                            "eps=1e-06, swap=False, reduction=1)"),
    op<margin_ranking_loss>("margin_ranking_loss(input1, input2, target, margin=0.0, reduction=1)"),
    op<hinge_embedding_loss>("hinge_embedding_loss(self, target, margin=1.0, reduction=1)"),
};

}  // namespace

Table distance_operators() { return kDistanceRows; }

}  // namespace penlight::aten::nn
