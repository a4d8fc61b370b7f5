#include "formats/pte/xnnpack.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/pte/xnnpack_tensors.h"

namespace penlight::formats::pte::xnnpack {
namespace {

// The fields that we use of the backend's schema.fbs. Those of each kind of node are named where
// it is read.
// clang-format off
namespace graph { constexpr Field kNodes = 1, kValues = 2, kInputs = 4, kOutputs = 5, kConstants = 8; }
namespace node { constexpr Field kUnion = 0, kLimits = 3; }
namespace limits { constexpr Field kLowest = 0, kHighest = 1; }
namespace header { constexpr size_t kGraphOffset = 10, kGraphSize = 14, kDataOffset = 18, kDataSize = 22; }

enum class Kind : uint8_t {
  add = 1, fully_connected, softmax, sigmoid, transpose, clamp, convolution, divide, resize, pad,
  average_pool, minimum, depthwise, max_pool, multiply, subtract, floor, convert, global_average,
  reshape, arg_max_pool, sqrt, ceil, hardswish, leaky_relu, maximum, negate, square, elu, abs,
  prelu, concatenate2, concatenate3, concatenate4, slice, attention, batch_product, concatenate5,
  transposed_convolution, rsqrt, log, gelu, tanh, exp, sin, copy, cos, approximate_gelu,
};
// clang-format on

constexpr uint32_t kTransposedWeights = 0x01;
constexpr uint32_t kAlignCorners = 0x08;
constexpr uint32_t kKeepAxes = 0x40;

/// A node whose fields are its operands and then its output, as one ATen operator takes them.
struct Plain {
  Kind kind;
  uint8_t operand_count;
  const char* name;
};

constexpr Plain kPlain[] = {
    {Kind::add, 2, "add.Tensor"},
    {Kind::subtract, 2, "sub.Tensor"},
    {Kind::multiply, 2, "mul.Tensor"},
    {Kind::divide, 2, "div.Tensor"},
    {Kind::minimum, 2, "minimum"},
    {Kind::maximum, 2, "maximum"},
    {Kind::prelu, 2, "_prelu_kernel"},
    {Kind::sigmoid, 1, "sigmoid"},
    {Kind::floor, 1, "floor"},
    {Kind::ceil, 1, "ceil"},
    {Kind::sqrt, 1, "sqrt"},
    {Kind::rsqrt, 1, "rsqrt"},
    {Kind::negate, 1, "neg"},
    {Kind::square, 1, "square"},
    {Kind::abs, 1, "abs"},
    {Kind::hardswish, 1, "hardswish"},
    {Kind::log, 1, "log"},
    {Kind::exp, 1, "exp"},
    {Kind::gelu, 1, "gelu"},
    {Kind::tanh, 1, "tanh"},
    {Kind::sin, 1, "sin"},
    {Kind::cos, 1, "cos"},
    {Kind::clamp, 1, "alias"},
    {Kind::convert, 1, "alias"},
    {Kind::copy, 1, "alias"},
};

Argument integer(int64_t number) { return {number}; }

/// Reads one node. Images are [batch, height, width, channels] in the graph; the permutations to
/// and from ATen's order cancel once the method is traced.
class NodeReader {
 public:
  NodeReader(const Table& node, Tensors& tensors, Builder& builder)
      : kind_(Kind{node.tag(node::kUnion)}),
        fields_(node.choice(node::kUnion)),
        limits_(node.table(node::kLimits)),
        tensors_(tensors),
        builder_(builder) {}

  void read() {
    switch (kind_) {
      case Kind::fully_connected:
        return fully_connected();
      case Kind::batch_product:
        return batch_product();
      case Kind::convolution:
      case Kind::depthwise:
      case Kind::transposed_convolution:
        return convolution();
      case Kind::average_pool:
      case Kind::max_pool:
        return pool();
      case Kind::global_average:
        return global_average();
      case Kind::resize:
        return resize();
      case Kind::pad:
        return pad();
      case Kind::transpose:
        return transpose();
      case Kind::reshape:
        return reshape();
      case Kind::slice:
        return slice();
      case Kind::concatenate2:
        return concatenate(2);
      case Kind::concatenate3:
        return concatenate(3);
      case Kind::concatenate4:
        return concatenate(4);
      case Kind::concatenate5:
        return concatenate(5);
      case Kind::softmax:
        return finish(1, builder_.call("softmax.int", {operand(0), integer(-1)}));
      case Kind::approximate_gelu:
        return finish(1, builder_.call("gelu", {operand(0), {std::string("tanh")}}));
      case Kind::elu:
        return finish(2, builder_.call("elu", {operand(1), real(0)}));
      case Kind::leaky_relu:
        return finish(2, builder_.call("leaky_relu", {operand(1), real(0)}));
      default:
        return plain();
    }
  }

 private:
  uint32_t number(Field field) const { return fields_.number<uint32_t>(field); }
  Argument real(Field field) const { return {double{fields_.number<float>(field)}}; }
  /// A height, and the width in the next field.
  Argument pair(Field field) const { return list_of(Shape{number(field), number(field + 1)}); }
  Argument operand(Field field) { return {tensors_.read(number(field))}; }
  Variable image(Field field) {
    return builder_.permute(tensors_.read(number(field)), {0, 3, 1, 2});
  }

  /// Any node may clamp its result.
  void finish(Field output, Variable y) {
    const double lowest = limits_.number<float>(limits::kLowest);
    const double highest = limits_.number<float>(limits::kHighest);
    if (lowest == 0 && highest == HUGE_VAL) {
      y = builder_.call("relu", {{y}});
    } else if (limits_ && (lowest > -HUGE_VAL || highest < HUGE_VAL)) {
      y = builder_.call("hardtanh", {{y}, {lowest}, {highest}});
    }
    tensors_.define(number(output), y);
  }

  void finish_image(Field output, Variable y) { finish(output, builder_.permute(y, {0, 2, 3, 1})); }

  void plain() {
    const auto* const row = std::ranges::find(kPlain, kind_, &Plain::kind);
    if (row == std::end(kPlain)) {
      fail(ErrorCode::unsupported, "XNNPACK's ",
           kind_ == Kind::attention      ? "fused attention"
           : kind_ == Kind::arg_max_pool ? "arg-max pooling"
                                         : text("node of kind ", static_cast<int>(kind_)),
           " is not supported; export the model without the XNNPACK partitioner, or as a .pt2");
    }
    if (row->operand_count == 1) return finish(1, builder_.call(row->name, {operand(0)}));
    finish(2, builder_.call(row->name, {operand(0), operand(1)}));
  }

  void fully_connected() {
    constexpr Field kInput = 0, kFilter = 1, kBias = 2, kOutput = 3, kFlags = 4;
    const Axes order = (number(kFlags) & kTransposedWeights) != 0 ? Axes{1, 0} : Axes();
    finish(kOutput,
           builder_.call("linear", {operand(kInput), tensors_.parameter(number(kFilter), order),
                                    tensors_.parameter(number(kBias))}));
  }

  void batch_product() {
    constexpr Field kLeft = 0, kRight = 1, kOutput = 2, kFlags = 3;
    Argument right = operand(kRight);
    if ((number(kFlags) & kTransposedWeights) != 0) right = {builder_.call("mT", {right})};
    finish(kOutput, builder_.call("matmul", {operand(kLeft), right}));
  }

  // A node with a window starts with its padding.
  static constexpr Field kTop = 0, kRight = 1, kBottom = 2, kLeft = 3;
  static constexpr Field kWindow = 4, kStride = 6, kDilation = 8;

  bool is_padded_evenly() const {
    return number(kTop) == number(kBottom) && number(kLeft) == number(kRight);
  }

  /// The padding for ATen's operator, which is the same on both sides. Any other is added to x.
  Argument padding(Variable& x, double filler) {
    if (is_padded_evenly()) return list_of(Shape{number(kTop), number(kLeft)});
    const Shape sides = {number(kLeft), number(kRight), number(kTop), number(kBottom)};
    x = builder_.call("constant_pad_nd", {{x}, list_of(sides), {filler}});
    return list_of(Shape{0, 0});
  }

  /// From [output, height, width, input / groups] to PyTorch's [input, output / groups, ...].
  Argument grouped_transposed_filter(Id id, int64_t groups) {
    const Argument filter = tensors_.parameter(id, {0, 2, 3, 1});
    const Variable split =
        builder_.call("unflatten.int", {filter, integer(0), list_of(Shape{groups, -1})});
    return {builder_.call("flatten.using_ints",
                          {{builder_.permute(split, {0, 2, 1, 3, 4})}, integer(0), integer(1)})};
  }

  void convolution() {
    constexpr Field kGroups = 12, kAdjustment = 13, kInput = 15, kFilter = 16, kBias = 17,
                    kOutput = 18;
    const bool transposed = kind_ == Kind::transposed_convolution;
    require(!transposed || is_padded_evenly(), ErrorCode::unsupported,
            "a transposed convolution with uneven padding is not supported");
    Variable x = image(kInput);
    const Argument sides = padding(x, 0);
    // An ordinary filter is stored as [output, height, width, input / groups]. A depthwise or a
    // transposed one has PyTorch's first two axes the other way round.
    const Axes order = kind_ == Kind::convolution ? Axes{0, 2, 3, 1} : Axes{1, 2, 3, 0};
    const Argument filter = transposed && number(kGroups) > 1
                                ? grouped_transposed_filter(number(kFilter), number(kGroups))
                                : tensors_.parameter(number(kFilter), order);
    finish_image(kOutput, builder_.call("convolution", {{x},
                                                        filter,
                                                        tensors_.parameter(number(kBias)),
                                                        pair(kStride),
                                                        sides,
                                                        pair(kDilation),
                                                        {transposed},
                                                        pair(kAdjustment),
                                                        integer(number(kGroups))}));
  }

  void pool() {
    constexpr Field kInput = 10, kOutput = 11;
    require(kind_ == Kind::max_pool || is_padded_evenly(), ErrorCode::unsupported,
            "average pooling with uneven padding is not supported");
    Variable x = image(kInput);
    const Argument sides = padding(x, -HUGE_VAL);
    if (kind_ == Kind::max_pool) {
      x = builder_.call("max_pool2d", {{x}, pair(kWindow), pair(kStride), sides, pair(kDilation)});
    } else {
      // XNNPACK's averages never count the padding.
      x = builder_.call("avg_pool2d", {{x}, pair(kWindow), pair(kStride), sides, {false}, {false}});
    }
    finish_image(kOutput, x);
  }

  void global_average() {
    constexpr Field kInput = 0, kOutput = 1, kFlags = 2;
    const bool keeps_axes = (number(kFlags) & kKeepAxes) != 0;
    finish(kOutput,
           builder_.call("mean.dim", {operand(kInput), list_of(Axes{-3, -2}), {keeps_axes}}));
  }

  void resize() {
    constexpr Field kSize = 0, kInput = 2, kOutput = 3, kFlags = 4;
    const bool aligned = (number(kFlags) & kAlignCorners) != 0;
    finish_image(kOutput,
                 builder_.call("upsample_bilinear2d", {{image(kInput)}, pair(kSize), {aligned}}));
  }

  void pad() {
    constexpr Field kBefore = 0, kAfter = 1, kFiller = 2, kInput = 3, kOutput = 4;
    const Shape before = fields_.numbers<uint32_t>(kBefore);
    const Shape after = fields_.numbers<uint32_t>(kAfter);
    expect_valid(before.size() == after.size(), "the paddings ", before, " and ", after,
                 " differ in length");
    Shape sides;
    for (size_t axis = before.size(); axis-- > 0;)
      sides.insert(sides.end(), {before[axis], after[axis]});
    finish(kOutput,
           builder_.call("constant_pad_nd", {operand(kInput), list_of(sides), real(kFiller)}));
  }

  void transpose() {
    constexpr Field kOrder = 1, kInput = 2, kOutput = 3;
    finish(kOutput,
           builder_.permute(tensors_.read(number(kInput)), fields_.numbers<uint32_t>(kOrder)));
  }

  void reshape() {
    constexpr Field kShape = 1, kInput = 2, kOutput = 3;
    Shape shape = fields_.numbers<uint32_t>(kShape);
    std::ranges::replace(shape, 0, -1);
    finish(kOutput, builder_.reshape(tensors_.read(number(kInput)), shape));
  }

  void slice() {
    constexpr Field kStarts = 1, kSizes = 2, kInput = 3, kOutput = 4;
    const Shape starts = fields_.numbers<uint32_t>(kStarts);
    const Shape sizes = fields_.numbers<uint32_t>(kSizes);
    const Shape& whole = tensors_.shape(number(kInput));
    expect_valid(starts.size() == whole.size() && sizes.size() == whole.size(), "a slice of sizes ",
                 sizes, " is taken from shape ", whole);
    Variable x = tensors_.read(number(kInput));
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      if (sizes[axis] == whole[axis]) continue;  // it may be dynamic
      x = builder_.call(
          "narrow",
          {{x}, integer(static_cast<int64_t>(axis)), integer(starts[axis]), integer(sizes[axis])});
    }
    finish(kOutput, x);
  }

  void concatenate(size_t count) {
    constexpr Field kAxis = 0, kOutput = 5;
    constexpr std::array<Field, 5> kInputs = {1, 2, 3, 4, 7};
    Argument::List parts;
    for (const Field input : std::span(kInputs).first(count)) parts.push_back(operand(input));
    finish(kOutput, builder_.call("cat", {{std::move(parts)}, integer(number(kAxis))}));
  }

  Kind kind_;
  Table fields_;
  Table limits_;
  Tensors& tensors_;
  Builder& builder_;
};

}  // namespace

Graph::Graph(const Buffer& blob) {
  Buffer bytes = blob;
  if (has_tag(blob, 4, "XH00")) {
    bytes = blob.slice(number_at<uint32_t>(blob, header::kGraphOffset),
                       number_at<uint32_t>(blob, header::kGraphSize));
    if (const auto size = number_at<uint64_t>(blob, header::kDataSize); size > 0) {
      constants_ = blob.slice(number_at<uint32_t>(blob, header::kDataOffset), size);
    }
  }
  require(has_tag(bytes, 4, "XN00") || has_tag(bytes, 4, "XN01"), ErrorCode::unsupported,
          "an XNNPACK delegate has a format other than XN00 and XN01");
  graph_ = Table::root(bytes);
}

size_t Graph::output_count() const { return graph_.numbers<Id>(graph::kOutputs).size(); }

std::vector<Variable> Graph::read(std::span<const Variable> inputs, Builder& builder) const {
  Tensors tensors(graph_.tables(graph::kValues), graph_.tables(graph::kConstants), constants_,
                  builder);
  for (const Id id : graph_.numbers<Id, Id>(graph::kInputs)) {
    tensors.define_argument(
        id, inputs[checked_index(tensors.argument(id), inputs.size(), "delegate input")]);
  }
  for (const Table& node : graph_.tables(graph::kNodes)) NodeReader(node, tensors, builder).read();

  std::vector<Id> ids = graph_.numbers<Id, Id>(graph::kOutputs);
  std::ranges::sort(ids, {}, [&](Id id) { return tensors.argument(id); });
  std::vector<Variable> outputs;
  for (const Id id : ids) {
    expect_valid(tensors.argument(id) == inputs.size() + outputs.size(),
                 "a delegate's outputs are not its last arguments");
    outputs.push_back(tensors.read_argument(id));
  }
  return outputs;
}

}  // namespace penlight::formats::pte::xnnpack
