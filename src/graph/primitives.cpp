#include "graph/primitives.h"

#include <algorithm>

#include "core/keyed_table.h"
#include "core/selection.h"
#include "graph/attention.h"
#include "graph/checks.h"
#include "graph/cross_entropy.h"
#include "graph/decomposition.h"
#include "graph/detection.h"
#include "graph/fourier.h"
#include "graph/ops.h"
#include "graph/quantization.h"
#include "graph/recurrence.h"

namespace penlight::graph {
namespace {

// Shape rules. Each calls the function that builds the primitive, so the rule stands only there.
namespace rule {

using X = const Values&;

const Shape& shape_of(const Node& n) { return n.results[0].shape; }
Extent extent_of(const Node& n) { return {shape_of(n).at(1), shape_of(n).at(2)}; }
int64_t axis_of(const Node& n) { return n.get<AlongAxis>().axis; }
const Window& window_of(const Node& n) { return n.get<Sliding>().window; }

Value same(const Node& /*n*/, X x) { return x[0]; }
Value reshape(const Node& n, X x) { return graph::reshape(x[0], shape_of(n)); }
Value permute(const Node& n, X x) { return graph::permute(x[0], n.get<Axes>()); }
Value broadcast(const Node& n, X x) { return graph::broadcast(x[0], shape_of(n)); }

Value slice(const Node& n, X x) {
  const auto [axis, start, step] = n.get<Range>();
  return graph::slice(x[0], axis, start, n.result().size(axis), step);
}

Value pad(const Node& n, X x) {
  const auto [axis, start, step] = n.get<Range>();
  return graph::pad(x[0], axis, n.result().size(axis), start, step);
}

Value strided(const Node& n, X x) {
  return graph::strided(x[0], shape_of(n), n.get<Placement>().strides, n.get<Placement>().offset);
}

Value map(const Node& n, X x) {
  const auto function = n.get<Function>();
  if (function == Function::cast) return cast(x.at(0), n.results[0].dtype);
  if (function == Function::select) return where(x.at(0), x.at(1), x.at(2));
  if (function == Function::random) return full(x.at(0).graph(), {DType::float32, shape_of(n)}, 0);
  return x.size() == 1 ? apply(function, x[0]) : apply(function, x.at(0), x.at(1));
}

Value reduce(const Node& n, X x) {
  return graph::reduce(x[0], n.get<Reduction>(), reduced_axes(x[0].shape(), shape_of(n)));
}

Value concatenate(const Node& n, X x) { return graph::concatenate(x, axis_of(n)); }
Value gather(const Node& n, X x) { return graph::gather(x[0], axis_of(n), x[1]); }
Value scatter(const Node& n, X x) {
  return graph::scatter(x[0], axis_of(n), x[1], x[2], n.get<AlongAxis>().reduction);
}
Value check(const Node& n, X x) { return graph::check(x[0], n.get<Bounds>()); }
Value scan(const Node& n, X x) { return graph::scan(x[0], axis_of(n), Reduction::sum); }
Value argsort(const Node& n, X x) { return graph::argsort(x[0], axis_of(n), false); }
Value decode(const Node& n, X x) { return graph::decode(x.at(0), x.at(1), n.get<Encoding>()); }

Value encoded(const Node& n, X x) {
  if (low_bits(n.get<Encoding>()) != 0) return decode(n, x);
  if (n.get<Encoding>() != Encoding::panels) return cast(x.at(0), DType::float32);
  // Panels are [panels, rows, width], and the last may be part full.
  const Value rows = graph::reshape(x.at(0), {x[0].size(1), -1});
  return graph::reshape(graph::slice(rows, 1, 0, n.result().size(-1)), shape_of(n));
}

Value matmul(const Node& /*n*/, X x) { return graph::matmul(x[0], x[1]); }
Value convolution(const Node& n, X x) {
  const auto& sliding = n.get<Sliding>();
  const auto image = [&](Value y) { return sliding.batch_last ? move_axis(y, 3, 0) : y; };
  if (n.primitive == Primitive::convolution_filter_gradient) {
    const auto build = is_by_image(n) ? filter_gradients_by_image : convolution_filter_gradient;
    return build(image(x[0]), image(x[1]), sliding);
  }
  const Extent extent =
      sliding.batch_last ? Extent{shape_of(n).at(0), shape_of(n).at(1)} : extent_of(n);
  const Value y = n.primitive == Primitive::convolution
                      ? graph::convolution(image(x[0]), x[1], sliding, extent)
                      : convolution_input_gradient(image(x[0]), x[1], sliding, extent);
  return sliding.batch_last ? move_axis(y, 0, 3) : y;
}

Value moments(const Node& /*n*/, X x) { return graph::moments(x[0]); }

Value max_pool(const Node& n, X x) {
  return graph::max_pool(x[0], window_of(n), extent_of(n)).values;
}
Value max_pool_gradient(const Node& n, X x) {
  return graph::max_pool_gradient(x[0], x[1], window_of(n), extent_of(n));
}
template <auto kBuild>
Value pooling(const Node& n, X x) {
  return kBuild(x[0], window_of(n), extent_of(n));
}

/// Once laid out, the results of attention have their axes in the order of memory.
template <auto kBuild>
Value attention(const Node& n, X x) {
  const std::vector<Type>& wanted = kBuild(x, n.get<AttentionForm>()).node().results;
  const auto fits = [](const Type& a, const Type& b) {
    return a.dtype == b.dtype && std::ranges::is_permutation(a.shape, b.shape) &&
           a.shape.back() == b.shape.back();
  };
  expect(std::ranges::equal(n.results, wanted, fits), "its results do not fit its operands");
  return n.result();
}

template <auto kBuild>
Value loop(const Node& n, X x) {
  return kBuild(x, n.get<Recurrence>());
}

Value fourier(const Node& n, X x) { return graph::fourier(x, 1, shape_of(n).at(2)); }
Value suppress(const Node& /*n*/, X x) { return graph::suppress(x[0], x[1], 0); }
Value align_regions(const Node& n, X x) {
  return graph::align_regions(x[0], x[1], extent_of(n), 0);
}

Value quantize(const Node& n, X x) {
  return graph::quantize(x[0], {x[1], x[2]}, 0, 0, n.results[0].dtype);
}
Value dequantize(const Node& /*n*/, X x) { return graph::dequantize(x[0], {x[1], x[2]}); }
Value softmax(const Node& n, X x) { return graph::softmax(x[0], axis_of(n)); }
Value normalize(const Node& /*n*/, X x) { return (x[0] - x[1]) * x[2] * x[3] + x[4]; }
Value cross_entropy(const Node& /*n*/, X x) { return linear_cross_entropy(x); }

}  // namespace rule

int64_t matmul_flops(const Node& node) {
  return 2 * node.result().size() * node.operands[0].size(-1);
}

/// Two for each element of the output and each weight that it meets.
int64_t flops_between(Value image, Value output, const Sliding& sliding) {
  const auto [height, width] = sliding.window.size;
  return 2 * output.size() * height * width *
         (image.size(sliding.batch_last ? 2 : 3) / sliding.groups);
}

int64_t convolution_flops(const Node& node) {
  return flops_between(node.operands[0], node.result(), node.get<Sliding>());
}
int64_t input_gradient_flops(const Node& node) {
  return flops_between(node.result(), node.operands[0], node.get<Sliding>());
}
int64_t filter_gradient_flops(const Node& node) {
  return flops_between(node.operands[0], node.operands[1], node.get<Sliding>());
}
int64_t integer_flops(const Node& node) {
  return flops_between(node.operands[0], node.result(), node.get<Rescaling>().sliding);
}

/// The products of the formula, not those that the gradient repeats. Comparisons are taken to hide
/// half of the scores.
int64_t attention_flops(const Node& node) {
  const auto& form = node.get<AttentionForm>();
  const int64_t features = node.operands[0].size(-1);
  const int64_t value_features = node.operands[2].size(-1);
  const int64_t terms =
      node.primitive == Primitive::attention
          ? features + value_features
          : (form.wanted[0] + form.wanted[1]) * features + (1 + form.wanted[2]) * value_features;
  const int64_t scores = node.operands[0].size() / features * node.operands[1].size(-2);
  return (form.comparisons > 0 ? 1 : 2) * scores * terms;
}

/// Each step's rows meet the whole weight.
int64_t recurrence_flops(const Node& node) {
  const Value steps = node.result(node.primitive == Primitive::recurrence ? 1 : 0);
  return 2 * steps.size(0) * steps.size(1) * node.operands[1].size();
}

template <auto kFormula>
Values one_result(const Node& node) {
  return {kFormula(node)};
}

using Kind = Definition::Kind;
using Rebuild = decltype(Definition::rebuild);

/// A row, and the traits that may be added to it.
struct Row : Definition {
  consteval Row() = default;
  consteval Row(Primitive primitive, const char* words, Kind how, int operands,
                Rebuild shape_rule = nullptr)
      : Definition{primitive, words, how, operands, kSelectiveBuild ? nullptr : shape_rule} {}

  consteval Row from(Stage stage) && {
    since = stage;
    return *this;
  }
  consteval Row up_to(Stage stage) && {
    until = stage;
    return *this;
  }
  consteval Row lowered_by(Values (*formula)(const Node&)) && {
    decompose = formula;
    until = Stage::integer;
    return *this;
  }
  consteval Row costing(int64_t (*count)(const Node&)) && {
    flops = count;
    return *this;
  }
};

// clang-format off
constexpr KeyedTable<Row> kPrimitives = {
    Row(Primitive::input, "input", Kind::source, 0),
    Row(Primitive::constant, "constant", Kind::source, 0),
    Row(Primitive::scalar, "scalar", Kind::source, 0),

    Row(Primitive::reshape, "reshape", Kind::view, 1, rule::reshape).up_to(Stage::simplified),
    Row(Primitive::permute, "permute", Kind::view, 1, rule::permute).up_to(Stage::simplified),
    Row(Primitive::broadcast, "broadcast", Kind::view, 1, rule::broadcast).up_to(Stage::simplified),
    Row(Primitive::slice, "slice", Kind::view, 1, rule::slice).up_to(Stage::simplified),
    Row(Primitive::strided, "strided", Kind::view, 1, rule::strided),
    Row(Primitive::encoded, "encoded", Kind::view, -1, rule::encoded).from(Stage::laid_out),
    Row(Primitive::stop_gradient, "stop_gradient", Kind::view, 1, rule::same)
        .lowered_by(one_result<decompose_stop_gradient>),

    Row(Primitive::map, "map", Kind::loop, -1, rule::map),
    Row(Primitive::reduce, "reduce", Kind::loop, 1, rule::reduce),
    Row(Primitive::concatenate, "concatenate", Kind::loop, -1, rule::concatenate),

    Row(Primitive::gather, "gather", Kind::kernel, 2, rule::gather),
    Row(Primitive::scatter, "scatter", Kind::kernel, 3, rule::scatter),
    Row(Primitive::check, "check", Kind::kernel, 1, rule::check),
    Row(Primitive::scan, "scan", Kind::kernel, 1, rule::scan),
    Row(Primitive::argsort, "argsort", Kind::kernel, 1, rule::argsort),
    Row(Primitive::decode, "decode", Kind::kernel, 2, rule::decode),
    Row(Primitive::pack, "pack", Kind::kernel, 1).from(Stage::laid_out),
    Row(Primitive::matmul, "matmul", Kind::kernel, 2, rule::matmul).costing(matmul_flops),
    Row(Primitive::convolution, "convolution", Kind::kernel, 2, rule::convolution)
        .costing(convolution_flops),
    Row(Primitive::convolution_input_gradient, "convolution_input_gradient", Kind::kernel, 2,
        rule::convolution).costing(input_gradient_flops),
    Row(Primitive::convolution_filter_gradient, "convolution_filter_gradient", Kind::kernel, 2,
        rule::convolution).costing(filter_gradient_flops),
    Row(Primitive::moments, "moments", Kind::kernel, 1, rule::moments),
    Row(Primitive::max_pool, "max_pool", Kind::kernel, 1, rule::max_pool),
    Row(Primitive::max_pool_gradient, "max_pool_gradient", Kind::kernel, 2,
        rule::max_pool_gradient),
    Row(Primitive::sum_pool, "sum_pool", Kind::kernel, 1, rule::pooling<sum_pool>),
    Row(Primitive::sum_pool_gradient, "sum_pool_gradient", Kind::kernel, 1,
        rule::pooling<sum_pool_gradient>),
    Row(Primitive::attention, "attention", Kind::kernel, -1, rule::attention<attention>)
        .costing(kHasAttentionKernels ? attention_flops : nullptr),
    Row(Primitive::attention_gradient, "attention_gradient", Kind::kernel, -1,
        rule::attention<attention_gradient>)
        .costing(kHasAttentionKernels ? attention_flops : nullptr),
    Row(Primitive::cached_attention, "cached_attention", Kind::kernel, 5),
    Row(Primitive::recurrence, "recurrence", Kind::kernel, -1, rule::loop<recurrence>)
        .costing(kHasRecurrence ? recurrence_flops : nullptr),
    Row(Primitive::recurrence_gradient, "recurrence_gradient", Kind::kernel, 3,
        rule::loop<recurrence_gradient>).costing(kHasRecurrence ? recurrence_flops : nullptr),

    Row(Primitive::iterate, "iterate", Kind::kernel, -1),
    Row(Primitive::fourier, "fourier", Kind::kernel, -1, rule::fourier),
    Row(Primitive::suppress, "suppress", Kind::kernel, 2, rule::suppress),
    Row(Primitive::align_regions, "align_regions", Kind::kernel, 2, rule::align_regions),
    Row(Primitive::align_regions_gradient, "align_regions_gradient", Kind::kernel, 2),

    Row(Primitive::integer_pack, "integer_pack", Kind::kernel, 1).from(Stage::integer),
    Row(Primitive::integer_convolution, "integer_convolution", Kind::kernel, 4)
        .from(Stage::integer).costing(integer_flops),
    Row(Primitive::integer_add, "integer_add", Kind::kernel, 2).from(Stage::integer),
    Row(Primitive::to_levels, "to_levels", Kind::kernel, 1).from(Stage::integer),
    Row(Primitive::from_levels, "from_levels", Kind::kernel, 1).from(Stage::integer),
    Row(Primitive::integer_max_pool, "integer_max_pool", Kind::kernel, 1).from(Stage::integer),

    Row(Primitive::pad, "pad", Kind::formula, 1, rule::pad).lowered_by(one_result<decompose_pad>),
    Row(Primitive::quantize, "quantize", Kind::formula, 5, rule::quantize)
        .lowered_by(one_result<decompose_quantize>),
    Row(Primitive::dequantize, "dequantize", Kind::formula, 3, rule::dequantize)
        .lowered_by(one_result<decompose_dequantize>),
    Row(Primitive::saturate, "saturate", Kind::formula, 3, rule::same)
        .lowered_by(one_result<decompose_saturate>),
    Row(Primitive::softmax, "softmax", Kind::formula, 1, rule::softmax)
        .lowered_by(one_result<decompose_softmax>),
    Row(Primitive::log_softmax, "log_softmax", Kind::formula, 1, rule::softmax)
        .lowered_by(one_result<decompose_log_softmax>),
    Row(Primitive::normalize, "normalize", Kind::formula, 5, rule::normalize)
        .lowered_by(one_result<decompose_normalize>),
    Row(Primitive::linear_cross_entropy, "linear_cross_entropy", Kind::formula, -1,
        rule::cross_entropy)
        .lowered_by(kHasLinearCrossEntropy ? decompose_linear_cross_entropy : nullptr),
};
// clang-format on

}  // namespace

const Definition& definition_of(Primitive primitive) { return kPrimitives[primitive]; }

}  // namespace penlight::graph
