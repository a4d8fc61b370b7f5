// The table of gradient rules, with those of views, products and windows. These are all linear, so
// each rule is the operation's transpose.
#include "autodiff/rules.h"

#include "core/keyed_table.h"
#include "graph/attention.h"
#include "graph/cross_entropy.h"
#include "graph/detection.h"
#include "graph/fourier.h"
#include "graph/ops.h"
#include "graph/recurrence.h"

namespace penlight::autodiff {

using namespace graph;

namespace {

Value zeros(Value like) { return full(like.graph(), {real_type(like.dtype()), like.shape()}, 0); }

Extent extent(Value image) { return {image.size(1), image.size(2)}; }

/// Whether the rows of the matrix, and not its columns, lie side by side in memory.
bool is_transposed(Value matrix) {
  return matrix.is(Primitive::permute) &&
         matrix.node().get<Axes>()[matrix.rank() - 2] == matrix.rank() - 1;
}

Value matmul_gradient(const Node& node, size_t operand, Value dy) {
  const Value left = operand == 0 ? dy : transposed(node.operands[0]);
  const Value right = operand == 0 ? transposed(node.operands[1]) : dy;
  // The gradient gets its operand's layout, so that neither is ever copied to meet the other.
  if (!is_transposed(node.operands[operand])) return matmul(left, right);
  return transposed(matmul(transposed(right), transposed(left)));
}

Value strided_gradient(const Node& node, size_t /*operand*/, Value dy) {
  const Value x = node.operands[0];
  const auto& [strides, offset] = node.get<Placement>();
  // Where the view keeps x's first axis, as `unfold` does, one table of places serves every row.
  int64_t rows =
      x.rank() > 1 && dy.rank() > 1 && x.size() > 0 && dy.size(0) == x.size(0) ? x.size(0) : 1;
  int64_t reach = offset;
  for (int64_t axis = 1; axis < dy.rank(); ++axis)
    reach += std::max<int64_t>(strides[axis], 0) * (dy.size(axis) - 1);
  if (rows > 1 && (strides[0] != x.size() / rows || reach >= strides[0])) rows = 1;
  Shape shape = dy.shape();
  if (rows > 1) shape[0] = 1;
  const int64_t terms = dy.size() / rows;
  const Value places = strided(iota(x.graph(), x.size() / rows), shape, strides, offset);
  return reshape(scatter(reshape(zeros(x), {rows, x.size() / rows}), 1, reshape(places, {1, terms}),
                         reshape(dy, {rows, terms}), Reduction::sum),
                 x.shape());
}

/// The three convolution primitives are the derivatives of one form that is linear in each of the
/// image, the filter and the output's gradient.
Value convolution_gradient(const Node& node, size_t operand, Value dy) {
  const auto& sliding = node.get<Sliding>();
  const Value x = node.operands[operand];
  const Value other = node.operands[1 - operand];
  if (node.primitive == Primitive::convolution) {
    return operand == 0 ? convolution_input_gradient(dy, other, sliding, extent(x))
                        : convolution_filter_gradient(other, dy, sliding);
  }
  if (node.primitive == Primitive::convolution_input_gradient) {
    return operand == 0 ? convolution(dy, other, sliding, extent(x))
                        : convolution_filter_gradient(dy, other, sliding);
  }
  return operand == 0 ? convolution_input_gradient(other, dy, sliding, extent(x))
                      : convolution(other, dy, sliding, extent(x));
}

Value reshape_gradient(const Node& node, size_t /*operand*/, Value dy) {
  return reshape(dy, node.operands[0].shape());
}

Value permute_gradient(const Node& node, size_t /*operand*/, Value dy) {
  return permute(dy, inverse_order(node.get<Axes>()));
}

/// The driver sums what was repeated.
Value broadcast_gradient(const Node& /*node*/, size_t /*operand*/, Value dy) { return dy; }

Value slice_gradient(const Node& node, size_t /*operand*/, Value dy) {
  const auto [axis, start, step] = node.get<Range>();
  return pad(dy, axis, node.operands[0].size(axis), start, step);
}

Value pad_gradient(const Node& node, size_t /*operand*/, Value dy) {
  const auto [axis, start, step] = node.get<Range>();
  return slice(dy, axis, start, node.operands[0].size(axis), step);
}

Value concatenate_gradient(const Node& node, size_t operand, Value dy) {
  const int64_t axis = node.get<AlongAxis>().axis;
  int64_t start = 0;
  for (size_t part = 0; part < operand; ++part) start += node.operands[part].shape()[axis];
  return slice(dy, axis, start, node.operands[operand].size(axis));
}

Value gather_gradient(const Node& node, size_t /*operand*/, Value dy) {
  return scatter(zeros(node.operands[0]), node.get<AlongAxis>().axis, node.operands[1], dy,
                 Reduction::sum);
}

Value through_max_pool(const Node& node, size_t /*operand*/, Value dy) {
  return max_pool_gradient(dy, node.result(1), node.get<Sliding>().window,
                           extent(node.operands[0]));
}

template <auto kTranspose>
Value through_sum_pool(const Node& node, size_t /*operand*/, Value dy) {
  return kTranspose(dy, node.get<Sliding>().window, extent(node.operands[0]));
}

/// The regions get none.
Value through_regions(const Node& node, size_t /*operand*/, Value dy) {
  return align_regions_gradient(dy, node.operands[1], node.operands[0].shape(),
                                node.get<Scalar>().integer);
}

struct PrimitiveRule {
  Primitive key;
  /// Both are null if no gradient passes, or none is defined.
  Rule* gradient;
  JointRule* gradients = nullptr;
};

constexpr KeyedTable<PrimitiveRule> kPrimitiveRules = {
    {Primitive::reshape, reshape_gradient},
    {Primitive::permute, permute_gradient},
    {Primitive::broadcast, broadcast_gradient},
    {Primitive::slice, slice_gradient},
    {Primitive::strided, strided_gradient},
    {Primitive::map, map_gradient},
    {Primitive::reduce, reduce_gradient},
    {Primitive::concatenate, concatenate_gradient},
    {Primitive::pad, pad_gradient},
    {Primitive::gather, gather_gradient},
    {Primitive::scatter, scatter_gradient},
    {Primitive::scan, scan_gradient},
    {Primitive::matmul, matmul_gradient},
    {Primitive::convolution, convolution_gradient},
    {Primitive::convolution_input_gradient, convolution_gradient},
    {Primitive::convolution_filter_gradient, convolution_gradient},
    {Primitive::max_pool, through_max_pool},
    {Primitive::sum_pool, through_sum_pool<sum_pool_gradient>},
    {Primitive::sum_pool_gradient, through_sum_pool<sum_pool>},
    {Primitive::align_regions, is_selected("roi_align") ? through_regions : nullptr},
    {Primitive::saturate, saturate_gradient},
    {Primitive::softmax, softmax_gradient},
    {Primitive::log_softmax, log_softmax_gradient},
    {Primitive::normalize, normalize_gradient},
    {Primitive::attention, nullptr, kHasAttentionKernels ? attention_gradients : nullptr},
    {Primitive::linear_cross_entropy, nullptr,
     kHasLinearCrossEntropy ? linear_cross_entropy_gradients : nullptr},
    {Primitive::fourier, nullptr, kHasFourier ? fourier_gradients : nullptr},
    {Primitive::recurrence, nullptr, kHasRecurrence ? recurrence_gradients : nullptr},
    {Primitive::input, nullptr},
    {Primitive::constant, nullptr},
    {Primitive::scalar, nullptr},
    {Primitive::stop_gradient, nullptr},
    {Primitive::check, nullptr},
    {Primitive::argsort, nullptr},
    {Primitive::decode, nullptr},
    {Primitive::pack, nullptr},
    {Primitive::encoded, nullptr},
    {Primitive::moments, nullptr},
    {Primitive::max_pool_gradient, nullptr},
    {Primitive::attention_gradient, nullptr},
    {Primitive::cached_attention, nullptr},
    {Primitive::recurrence_gradient, nullptr},
    {Primitive::iterate, nullptr},  // the driver calls its rule, which takes all results
    {Primitive::suppress, nullptr},
    {Primitive::align_regions_gradient, nullptr},
    {Primitive::integer_pack, nullptr},
    {Primitive::integer_convolution, nullptr},
    {Primitive::integer_add, nullptr},
    {Primitive::to_levels, nullptr},
    {Primitive::from_levels, nullptr},
    {Primitive::integer_max_pool, nullptr},
    {Primitive::quantize, nullptr},
    {Primitive::dequantize, nullptr},
};

}  // namespace

Values operand_gradients(const Node& node, const std::vector<bool>& wanted, Value dy) {
  const PrimitiveRule& rule = kPrimitiveRules[node.primitive];
  if (rule.gradients != nullptr) return rule.gradients(node, wanted, dy);
  Values gradients(wanted.size());
  // A weight is the later operand. Its gradient comes first, so that the activation which it reads
  // is free before the activation's own gradient needs memory.
  for (size_t operand = wanted.size(); operand-- > 0;) {
    if (!wanted[operand]) continue;
    require(rule.gradient != nullptr, ErrorCode::unsupported, node.definition().name,
            " has no gradient");
    const Value x = node.operands[operand];
    const Value term = sum_to(rule.gradient(node, operand, dy), x.shape());
    gradients[operand] = cast(term, real_type(x.dtype()));
  }
  return gradients;
}

}  // namespace penlight::autodiff
