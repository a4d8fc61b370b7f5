#include "passes/layout.h"

#include <algorithm>

#include "graph/attention.h"
#include "graph/iteration.h"
#include "graph/ops.h"
#include "kernels/selection.h"
#include "passes/attention_layout.h"
#include "passes/axis_order.h"
#include "passes/batch_last.h"
#include "passes/empty.h"
#include "passes/encodings.h"
#include "passes/groups.h"
#include "passes/packing.h"
#include "passes/view.h"

namespace penlight::passes {

using namespace graph;

namespace {

using Views = std::vector<View>;

Values values_of(const Views& views) {
  Values values;
  for (const View& view : views) values.push_back(view.value());
  return values;
}

class Layout {
 public:
  /// `packed` has a flag for each value.
  Layout(Graph& target, bool optimize, std::vector<bool> packed, Precision precision)
      : target_(target),
        optimizes_(optimize),
        uses_int8_(kernels::kHasInt8Products && precision == Precision::mixed),
        packed_(std::move(packed)),
        views_(packed_.size()) {}

  const View& operator[](Value value) const { return views_[value.id()]; }
  const Values& checks() const { return checks_; }

  /// An iteration stacks no outputs past the last that is used.
  void place_iteration(const Node& node, const std::vector<bool>& is_used) {
    Values operands;
    for (const Value operand : node.operands) operands.push_back(dense((*this)[operand]).value());
    std::vector<Type> results = node.results;
    while (results.size() > node.get<Body>()->carries && !is_used[node.id + results.size() - 1]) {
      results.pop_back();
    }
    const Node& placed = target_.add(node.primitive, operands, node.attribute, results).node();
    for (size_t i = 0; i < results.size(); ++i) views_[node.id + i] = View::of(placed.result(i));
  }

  void place(const Node& node) {
    Views operands;
    for (const Value operand : node.operands) operands.push_back((*this)[operand]);
    if (const std::optional<double> number = uniform_result(node)) {
      for (size_t index = 0; index < node.results.size(); ++index) {
        const auto& [dtype, shape] = node.results[index];
        views_[node.id + index] = View::of(scalar(target_, *number, dtype)).broadcast(shape);
      }
      return;
    }
    if (kHasAttentionKernels && std::holds_alternative<AttentionForm>(node.attribute)) {
      std::ranges::move(lay_out_attention(node, std::move(operands)), &views_[node.id]);
      return;
    }
    if (kernels::kHasConvolution && (optimizes_ || is_by_image(node))) {
      if (Views results = lay_out_batch_last(node, operands); !results.empty()) {
        std::ranges::move(results, &views_[node.id]);
        return;
      }
    }
    const View result = views_[node.id] = first_result(node, std::move(operands));
    for (size_t index = 1; index < node.results.size(); ++index) {
      views_[node.id + index] = View::of(result.base.node().result(index));
    }
  }

 private:
  View first_result(const Node& node, Views operands) {
    const Shape& shape = node.results[0].shape;
    if (packed_[node.id]) return with_packed_right(node, operands);
    switch (node.primitive) {
      case Primitive::reshape:
        return reshaped(operands[0], shape);
      case Primitive::permute:
        return operands[0].permuted(node.get<Axes>());
      case Primitive::broadcast:
        return operands[0].broadcast(shape);
      case Primitive::slice:
        return operands[0].sliced(node.get<Range>(), shape[node.get<Range>().axis]);
      case Primitive::strided: {
        const View source = dense(operands[0]);
        const auto& [strides, offset] = node.get<Placement>();
        return {source.base, shape, strides, source.offset + offset};
      }
      case Primitive::map:
      case Primitive::reduce:
        return elementwise(node, std::move(operands));
      case Primitive::concatenate:
        std::erase_if(operands, [](const View& part) { return element_count(part.shape) == 0; });
        return operands.size() == 1 ? operands[0] : along_axis(node, std::move(operands));
      case Primitive::scatter:
        if (node.operands[1].size() == 0) return operands[0];
        [[fallthrough]];
      case Primitive::gather:
      case Primitive::scan:
      case Primitive::argsort:
        return along_axis(node, std::move(operands));
      case Primitive::check:
        return checked(node, operands[0]);
      case Primitive::matmul:
        return product(node, operands);
      case Primitive::convolution:
      case Primitive::convolution_input_gradient:
        return convolution(node, operands);
      case Primitive::recurrence:
      case Primitive::recurrence_gradient:
        operands[1] = as_panels(matrix(operands[1]).value(), operands[1].shape);
        return on_dense_operands(node, std::move(operands));
      case Primitive::integer_add:
      case Primitive::to_levels:
      case Primitive::from_levels: {
        const Axes order = memory_order(operands);
        for (View& operand : operands) operand = dense(operand.permuted(order));
        return add_in_order(node, operands, node.attribute, shape, order);
      }
      default:
        return on_dense_operands(node, std::move(operands));
    }
  }

  View on_dense_operands(const Node& node, Views operands) {
    for (View& operand : operands) operand = dense(operand);
    return View::of(target_.add(node.primitive, values_of(operands), node.attribute, node.results));
  }

  /// Adds the node, on operands whose axes are already in `order`, and views its result as before.
  View add_in_order(const Node& node, const Views& operands, const Attribute& attribute,
                    const Shape& shape, const Axes& order) {
    const Value result = target_.add(node.primitive, values_of(operands), attribute,
                                     {{node.results[0].dtype, permuted(shape, order)}});
    return View::of(result).permuted(inverse_order(order));
  }

  View elementwise(const Node& node, Views operands) {
    const Value y = node.result();
    const Shape& space = y.is(Primitive::map) ? y.shape() : y.operand(0).shape();
    for (View& operand : operands) operand = operand.broadcast(space);
    const Axes order = memory_order(operands);

    Shape shape = y.shape();
    if (y.is(Function::random)) {
      operands.pop_back();
    } else {
      // Along an axis that every operand repeats, the work is done once and its result repeated.
      for (int64_t axis = 0; axis < y.rank(); ++axis) {
        const auto repeats = [&](const View& operand) { return operand.repeats(axis); };
        if (shape[axis] == 1 || !std::ranges::all_of(operands, repeats)) continue;
        shape[axis] = 1;
        for (View& operand : operands) operand.shape[axis] = 1;
      }
    }
    for (View& operand : operands) operand = operand.permuted(order);
    if (y.is(Primitive::reduce)) {
      operands[0] = reduced_but_within_groups(node, operands[0], permuted(shape, order));
    } else if (!y.is(Function::random)) {
      for (View& operand : operands) operand = spread_within_groups(operand);
    }
    return add_in_order(node, operands, node.attribute, shape, order).broadcast(y.shape());
  }

  View along_axis(const Node& node, Views operands) {
    const Primitive primitive = node.primitive;
    const Axes order = memory_order(operands);
    for (size_t index = 0; index < operands.size(); ++index) {
      View& operand = operands[index] = operands[index].permuted(order);
      if (primitive == Primitive::scan || primitive == Primitive::argsort) {
        operand = dense(operand);
      } else if (primitive == Primitive::gather || (primitive == Primitive::scatter && index > 0)) {
        operand = in_memory(operand);
      }
    }
    AlongAxis along = node.get<AlongAxis>();
    along.axis = inverse_order(order)[along.axis];
    return add_in_order(node, operands, along, node.results[0].shape, order);
  }

  View checked(const Node& node, const View& operand) {
    const View distinct = operand.without_repeats(operand.rank());
    const Value elements = dense(distinct.permuted(memory_order({distinct}))).value();
    checks_.push_back(check(elements, node.get<Bounds>()));
    return operand;
  }

  View product(const Node& node, const Views& operands) {
    Views matrices;
    for (const View& operand : operands) {
      Shape shape = node.results[0].shape;
      std::copy(operand.shape.end() - 2, operand.shape.end(), shape.end() - 2);
      matrices.push_back(matrix(operand.broadcast(shape)));
    }
    View& left = matrices[0];
    View& right = matrices[1];
    right = as_stored(right, right.rank() - 2, right.rank() - 1).value_or(right);
    // Activations are rounded in blocks of adjoining terms.
    if (uses_int8_ && low_bits(encoding_of(right.base)) != 0 && left.strides.back() != 1) {
      left = dense(left);
    }
    return View::of(target_.add(Primitive::matmul, values_of(matrices), {}, node.results));
  }

  /// In float32, a low-bit filter is decoded whole, so that Winograd's method can take it.
  View convolution(const Node& node, const Views& operands) {
    const View image = dense(operands[0]);
    // A group's output channels must not begin inside a group of weights.
    const bool splits_groups =
        operands[1].strides[3] == 1 &&
        operands[1].shape[3] / node.get<Sliding>().groups % kLowBitGroup != 0;
    const bool stays = uses_int8_ && operands[1].base.is(Primitive::decode) && !splits_groups;
    const std::optional<View> stored = stays ? as_stored(operands[1], 2, 3) : std::nullopt;
    const View filter = stored ? *stored : dense(operands[1]);
    return View::of(
        target_.add(node.primitive, values_of({image, filter}), node.attribute, node.results));
  }

  View with_packed_right(const Node& node, const Views& operands) {
    const View left =
        node.primitive == Primitive::matmul ? matrix(operands[0]) : dense(operands[0]);
    const int64_t columns = operands[1].shape.back();
    const View right = matrix(reshaped(operands[1], {node.operands[1].size() / columns, columns}));
    const View panels = as_panels(right.value(), operands[1].shape);
    return View::of(
        target_.add(node.primitive, values_of({left, panels}), node.attribute, node.results));
  }

  Graph& target_;
  bool optimizes_;
  bool uses_int8_;
  std::vector<bool> packed_;
  Views views_;
  Values checks_;
};

}  // namespace

Computation choose_layouts(Computation computation, bool optimize, Graph& target,
                           Precision precision) {
  const Values roots = computation.roots();
  if (roots.empty()) return computation;
  const std::vector<const Node*> nodes = ancestors(roots);
  const size_t count = roots[0].graph().value_count();
  Layout layout(target, optimize,
                optimize ? choose_packed(nodes, count, precision) : std::vector<bool>(count),
                precision);
  std::vector<bool> is_used(count);
  for (const Value root : roots) is_used[root.id()] = true;
  for (const Node* node : nodes) {
    for (const Value operand : node->operands) is_used[operand.id()] = true;
  }
  for (const Node* node : nodes) {
    if (kHasIteration && node->primitive == Primitive::iterate) {
      layout.place_iteration(*node, is_used);
    } else {
      layout.place(*node);
    }
  }

  for (Value& output : computation.outputs) {
    View view = layout[output];
    if (output.size() > 0) view = view.base.is(Primitive::input) ? copy_of(view) : dense(view);
    output = view.value();
  }
  std::erase_if(computation.assignments, [](const Assignment& to) { return to.value.size() == 0; });
  for (Assignment& assignment : computation.assignments) {
    assignment.value = layout[assignment.value].value();
  }
  computation.guards = layout.checks();
  return computation;
}

}  // namespace penlight::passes
