#include "plan/bind.h"

#include "core/keyed_table.h"
#include "core/selection.h"
#include "graph/attention.h"
#include "graph/fourier.h"
#include "graph/iteration.h"
#include "graph/recurrence.h"
#include "kernels/attention/attention.h"
#include "kernels/cache/cached_attention.h"
#include "kernels/detection/detection.h"
#include "kernels/fourier/fourier.h"
#include "kernels/indexing/indexing.h"
#include "kernels/indexing/sequence.h"
#include "kernels/pooling/pooling.h"
#include "kernels/products/low_bit.h"
#include "kernels/products/matmul.h"
#include "kernels/products/packing.h"
#include "kernels/recurrence/recurrence.h"
#include "kernels/selection.h"
#include "passes/attention_layout.h"
#include "passes/encodings.h"
#include "passes/view.h"
#include "plan/bind_convolution.h"
#include "plan/bind_integer.h"
#include "plan/inlining.h"
#include "plan/iteration.h"
#include "plan/loop.h"
#include "plan/updates.h"

namespace penlight::plan {

using namespace graph;
using namespace kernels;
using passes::encoding_of;
using passes::View;

namespace {

void bind_loop(const Task& task, int threads, LoopKernels& loops, Step& step) {
  const ElementwiseProblem problem = describe_loop(task);
  step.kernel = loops.get(problem, threads);
  step.name = "elementwise";
  for (const Store& store : task.stores) {
    if (store.reduction != Reduction::none) step.name = "reduce";
  }
  step.detail = text(problem.shape, " ", problem.inputs.size(), " in, ", problem.outputs.size(),
                     " out, ", problem.instructions.size(), " instructions");
}

/// The stride along an axis of size 1 is free; the kernel wants one of the last two to be 1.
Strides matrix_strides(Value matrix) {
  Strides strides = View::of(matrix).strides;
  int64_t& row = strides[strides.size() - 2];
  int64_t& column = strides.back();
  if (matrix.size(-1) == 1) column = row == 1 ? matrix.size(-2) : 1;
  if (matrix.size(-2) == 1) row = column == 1 ? matrix.size(-1) : 1;
  return strides;
}

/// A kernel is given the start of encoded weights, and not the first element of the view.
int64_t first_encoded(Value operand) {
  return encoding_of(operand) == Encoding::float32 ? 0 : View::of(operand).offset;
}

KernelPointer bind_matmul(const Task& task, int threads) {
  const Node& node = *task.node;
  const Value c = node.result();
  const MatmulProblem problem{.batch = {c.shape().begin(), c.shape().end() - 2},
                              .m = c.size(-2),
                              .n = c.size(-1),
                              .k = c.operand(0).size(-1),
                              .a_strides = matrix_strides(c.operand(0)),
                              .b_strides = matrix_strides(c.operand(1)),
                              .b_encoding = encoding_of(c.operand(1)),
                              .b_first = first_encoded(c.operand(1)),
                              .epilogue = task.epilogue,
                              .precision = task.precision,
                              .keeps_outliers = task.keeps_outliers};
  return make_matmul(problem, threads);
}

KernelPointer bind_pack(const Task& task, int threads) {
  const Value matrix = task.node->operands[0];
  return make_pack(matrix.size(0), matrix.size(1), matrix_strides(matrix), threads);
}

KernelPointer bind_decode(const Task& task, int threads) {
  const Node& node = *task.node;
  return make_decode(node.result().size(), node.get<Encoding>(), threads);
}

KernelPointer bind_pooling(const Task& task, int threads) {
  const Node& node = *task.node;
  const Window& window = node.get<Sliding>().window;
  const Shape& operand = node.operands[0].shape();
  const Shape& result = node.results[0].shape;
  switch (node.primitive) {
    case Primitive::max_pool:
      return make_max_pool({operand, result, window, node.results[1].dtype}, threads);
    case Primitive::max_pool_gradient:
      return make_max_pool_gradient({result, operand, window, node.operands[1].dtype()}, threads);
    case Primitive::sum_pool:
      return make_sum_pool({operand, result, window}, threads);
    default:
      return make_sum_pool_gradient({result, operand, window}, threads);
  }
}

template <auto kMake>
KernelPointer bind_attention(const Task& task, int threads) {
  const Node& node = *task.node;
  const Value query = node.operands[AttentionForm::kQuery];
  const Value value = node.operands[AttentionForm::kValue];
  return kMake({.form = node.get<AttentionForm>(),
                .batch = {query.shape().begin(), query.shape().end() - 2},
                .group = query.size(-3) / value.size(-3),
                .queries = query.size(-2),
                .keys = value.size(-2),
                .features = query.size(-1),
                .value_features = value.size(-1),
                .strides = passes::attention_strides(node)},
               threads);
}

KernelPointer bind_cached_attention(const Task& task, int threads) {
  const Values& operands = task.node->operands;
  const Value query = operands[0];
  const Value value = operands[2];
  return make_cached_attention({.form = task.node->get<CachedAttentionForm>(),
                                .tokens = query.size(0),
                                .heads = value.size(1),
                                .group = query.size(1) / value.size(1),
                                .features = query.size(2),
                                .value_features = value.size(2),
                                .page_size = operands[3].size(1)},
                               threads);
}

KernelPointer bind_recurrence(const Task& task, int threads) {
  const Node& node = *task.node;
  const bool is_forward = node.primitive == Primitive::recurrence;
  const Value sums = is_forward ? node.operands[0] : node.result();
  const auto& form = node.get<Recurrence>();
  const RecurrenceProblem problem = {form, sums.size(0), sums.size(1), sums.size(2) / form.gates()};
  return (is_forward ? make_recurrence : make_recurrence_gradient)(problem, threads);
}

KernelPointer bind_indexing(const Task& task, int threads) {
  const Node& node = *task.node;
  const bool gathers = node.primitive == Primitive::gather;
  const Value table = gathers ? node.operands[0] : node.result();
  const Value values = gathers ? node.result() : node.operands[2];
  const auto& along = node.get<AlongAxis>();
  const IndexingProblem problem{.dtype = table.dtype(),
                                .shape = values.shape(),
                                .axis = along.axis,
                                .table_size = table.size(along.axis),
                                .table_strides = View::of(table).strides,
                                .index_strides = View::of(node.operands[1]).strides,
                                .value_strides = View::of(values).strides};
  return gathers ? make_gather(problem, threads) : make_scatter(problem, along.reduction, threads);
}

KernelPointer bind_sequence(const Task& task, int threads) {
  const Node& node = *task.node;
  const Value x = node.operands[0];
  const auto& [axis, reduction, descending] = node.get<AlongAxis>();
  const int64_t inner = dense_strides(x.shape())[axis];
  const SequenceProblem problem{x.dtype(), x.size() / x.size(axis) / inner, x.size(axis), inner};
  return node.primitive == Primitive::scan ? make_scan(problem, reduction, threads)
                                           : make_argsort(problem, descending, threads);
}

KernelPointer bind_fourier(const Task& task, int threads) {
  const Value y = task.node->result();
  return make_fourier({y.size(1), y.operand(0).size(1), y.size(2), y.node().get<Scalar>().integer,
                       y.node().operands.size() == 1},
                      threads);
}

KernelPointer bind_suppression(const Task& task, int /*threads*/) {
  return make_suppression(task.node->result().size(), task.node->get<Scalar>().real);
}

KernelPointer bind_regions(const Task& task, int threads) {
  const Value y = task.node->result();
  const bool is_gradient = y.is(Primitive::align_regions_gradient);
  return make_region_alignment(
      {(is_gradient ? y : y.operand(0)).shape(), (is_gradient ? y.operand(0) : y).shape(),
       y.node().get<Scalar>().integer, is_gradient},
      threads);
}

struct Binding {
  Primitive key;
  /// Null if the primitive has no kernel, or this build leaves it out.
  KernelPointer (*bind)(const Task& task, int threads) = nullptr;
};

constexpr KeyedTable<Binding> kBindings = {
    {Primitive::matmul, bind_matmul},
    {Primitive::pack, bind_pack},
    {Primitive::decode, bind_decode},
    {Primitive::gather, bind_indexing},
    {Primitive::scatter, bind_indexing},
    {Primitive::scan, bind_sequence},
    {Primitive::argsort, bind_sequence},
    {Primitive::convolution, kHasConvolution ? bind_convolution : nullptr},
    {Primitive::convolution_input_gradient, kHasConvolution ? bind_convolution : nullptr},
    {Primitive::convolution_filter_gradient, kHasConvolution ? bind_convolution : nullptr},
    {Primitive::moments, kHasConvolution ? bind_moments : nullptr},
    {Primitive::max_pool, kHasPooling ? bind_pooling : nullptr},
    {Primitive::max_pool_gradient, kHasPooling ? bind_pooling : nullptr},
    {Primitive::sum_pool, kHasPooling ? bind_pooling : nullptr},
    {Primitive::sum_pool_gradient, kHasPooling ? bind_pooling : nullptr},
    {Primitive::attention, kHasAttentionKernels ? bind_attention<make_attention> : nullptr},
    {Primitive::attention_gradient,
     kHasAttentionKernels ? bind_attention<make_attention_gradient> : nullptr},
    {Primitive::cached_attention,
     is_selected("cached_attention") ? bind_cached_attention : nullptr},
    {Primitive::recurrence, kHasRecurrence ? bind_recurrence : nullptr},
    {Primitive::recurrence_gradient, kHasRecurrence ? bind_recurrence : nullptr},
    {Primitive::fourier, kHasFourier ? bind_fourier : nullptr},
    {Primitive::suppress, is_selected("nms") ? bind_suppression : nullptr},
    {Primitive::align_regions, is_selected("roi_align") ? bind_regions : nullptr},
    {Primitive::align_regions_gradient, is_selected("roi_align") ? bind_regions : nullptr},
    {Primitive::integer_pack, kHasIntegerKernels ? bind_integer : nullptr},
    {Primitive::integer_convolution, kHasIntegerKernels ? bind_integer : nullptr},
    {Primitive::integer_add, kHasIntegerKernels ? bind_integer : nullptr},
    {Primitive::to_levels, kHasIntegerKernels ? bind_integer : nullptr},
    {Primitive::from_levels, kHasIntegerKernels ? bind_integer : nullptr},
    {Primitive::integer_max_pool, kHasIntegerKernels ? bind_integer : nullptr},
    // Sources, views, loops and formulas; and the check and the iteration, which are no kernels.
    {Primitive::input},
    {Primitive::constant},
    {Primitive::scalar},
    {Primitive::reshape},
    {Primitive::permute},
    {Primitive::broadcast},
    {Primitive::slice},
    {Primitive::strided},
    {Primitive::encoded},
    {Primitive::stop_gradient},
    {Primitive::map},
    {Primitive::reduce},
    {Primitive::concatenate},
    {Primitive::check},
    {Primitive::iterate},
    {Primitive::pad},
    {Primitive::quantize},
    {Primitive::dequantize},
    {Primitive::saturate},
    {Primitive::softmax},
    {Primitive::log_softmax},
    {Primitive::normalize},
    {Primitive::linear_cross_entropy},
};

/// The shapes and encodings; "T" marks a matrix whose columns lie side by side.
std::string detail_of(const Node& node) {
  std::string detail;
  for (const Value x : node.operands) {
    const bool is_transposed = node.primitive == Primitive::matmul && matrix_strides(x).back() != 1;
    detail += text(x.shape(), is_transposed ? "T " : " ");
    if (encoding_of(x) != Encoding::float32) detail += text(encoding_name(encoding_of(x)), " ");
  }
  return text(detail, "-> ", node.results[0].shape);
}

}  // namespace

Step bind_kernel(const Task& task, int threads, LoopKernels& loops) {
  Step step;
  if (task.is_loop()) {
    bind_loop(task, threads, loops, step);
    return step;
  }
  if (kJoinsUpdates && task.node == nullptr) return bind_updates(task, threads, loops);

  const Node& node = *task.node;
  const Definition& definition = node.definition();
  step.name = definition.name;
  step.detail = detail_of(node);
  if (!task.parts.empty()) step.detail += " with its norms";
  if (definition.flops != nullptr) step.flops = definition.flops(node);
  if (node.primitive == Primitive::check) {
    step.bounds = node.get<Bounds>();
    step.checked_count = node.operands[0].size();
    return step;
  }
  if (kHasIteration && node.primitive == Primitive::iterate) {
    step.routine = bind_iteration(task, threads);
    return step;
  }
  const auto bind = kBindings[node.primitive].bind;
  require(bind != nullptr, ErrorCode::unsupported, "the model needs the kernel ", step.name, ". ",
          kSelectionRemedy);
  step.kernel = bind(task, threads);
  if (task.precision == Precision::mixed && definition.flops != nullptr) {
    step.detail += text(" in ", step.kernel->arithmetic());
  }
  return step;
}

}  // namespace penlight::plan
