// Einstein summation, as a chain of batched matrix products.
#include <algorithm>
#include <string>

#include "aten/formulas.h"
#include "aten/operands.h"
#include "aten/tensor/tables.h"

namespace penlight::aten {
namespace {

/// A term's letters. The axes that "..." stands for get the codes ..., 2, 1, which sort first.
std::string labels_of(std::string_view term, int64_t unnamed) {
  std::string labels(term);
  const size_t dots = labels.find("...");
  if (dots == std::string::npos) return labels;
  labels.erase(dots, 3);
  for (int64_t code = 1; code <= unnamed; ++code) labels.insert(dots, 1, static_cast<char>(code));
  return labels;
}

/// x with one axis for each of `all`, of size 1 where it lacks the label.
Value aligned(Value x, std::string labels, const std::string& all) {
  for (const char label : all) {
    while (labels.find(label) != labels.rfind(label)) {
      const size_t first = labels.find(label);
      const size_t last = labels.rfind(label);
      x = diagonal(x, 0, static_cast<int64_t>(first), static_cast<int64_t>(last));
      labels.erase(last, 1).erase(first, 1).push_back(label);
    }
  }
  Axes order;
  Shape shape;
  for (const char label : all) {
    const size_t axis = labels.find(label);
    if (axis != std::string::npos) order.push_back(static_cast<int64_t>(axis));
    shape.push_back(axis != std::string::npos ? x.size(order.back()) : 1);
  }
  return reshape(permute(x, order), shape);
}

Axes joined(Axes first, const Axes& second, const Axes& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

/// The sum of a * b along some axes, which stay with size 1.
Value contract(Value a, Value b, const Axes& summed) {
  Axes batch;
  Axes rows;
  Axes columns;
  Axes inner;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    const bool shared = a.size(axis) != 1 && b.size(axis) != 1;
    if (std::ranges::find(summed, axis) == summed.end()) {
      (shared ? batch : b.size(axis) == 1 ? rows : columns).push_back(axis);
    } else {
      if (!shared) a = sum(a, {axis});
      if (!shared) b = sum(b, {axis});
      inner.push_back(axis);
    }
  }
  const auto count = [](Value x, const Axes& axes) {
    return element_count(permuted(x.shape(), axes));
  };
  Shape shape = broadcast_shapes(a.shape(), b.shape());
  if (count(a, inner) == 1) return a * b;
  const auto matrices = [&](Value x, const Axes& down, const Axes& across, const Axes& unused) {
    return reshape(permute(x, joined(joined(batch, down, across), unused, {})),
                   {count(x, batch), count(x, down), count(x, across)});
  };
  const Value product =
      matrix_product(matrices(a, rows, inner, columns), matrices(b, inner, columns, rows));
  for (const int64_t axis : inner) shape[axis] = 1;
  const Axes order = joined(joined(batch, rows, columns), inner, {});
  return permute(reshape(product, permuted(shape, order)), inverse_order(order));
}

struct Equation {
  std::vector<std::string> inputs;
  std::string output;
  /// Each label once, starting with the output's.
  std::string all;
};

Equation parse(std::string text, const Values& operands) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  expect(std::ranges::count(terms, ',') + 1 == std::ssize(operands), "the equation '", text,
         "' does not have ", operands.size(), " operands");
  Equation equation;
  std::string used;
  int64_t most_unnamed = 0;
  for (const Value x : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const int64_t unnamed = x.rank() - std::ssize(labels_of(term, 0));
    most_unnamed = std::max(most_unnamed, unnamed);
    used += equation.inputs.emplace_back(labels_of(term, unnamed));
    expect(std::ssize(equation.inputs.back()) == x.rank(), "'", term, "' does not fit shape ",
           x.shape());
  }
  std::ranges::sort(used);
  equation.output =
      labels_of(arrow == std::string::npos ? "..." : text.substr(arrow + 2), most_unnamed);
  for (const char label : used) {
    const bool single = label > kMaxRank && used.find(label) == used.rfind(label);
    if (single && arrow == std::string::npos) equation.output += label;
  }
  equation.all = equation.output;
  for (const char label : used) {
    if (equation.all.find(label) == std::string::npos) equation.all += label;
  }
  return equation;
}

Value einsum(std::string_view text, Values operands) {
  const Equation equation = parse(std::string(text), operands);
  const DType dtype = common_type(operands);
  operands = promoted(operands);
  const Axes summed = axis_range(std::ssize(equation.output), std::ssize(equation.all));
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = aligned(wide(operands[i]), equation.inputs[i], equation.all);
  }
  Value result = operands[0];
  for (auto next = operands.begin() + 1; next != operands.end(); ++next) {
    // An axis is summed as soon as no later operand has it.
    Axes finished = summed;
    std::erase_if(finished, [&](int64_t axis) {
      return std::any_of(next + 1, operands.end(), [&](Value x) { return x.size(axis) != 1; });
    });
    result = contract(result, *next, finished);
  }
  return cast(drop_axes(sum(result, summed), summed), dtype);
}

constexpr Operator kEinsumRows[] = {
    op<einsum>("einsum(equation, tensors, path=None)"),
};

}  // namespace

Table einsum_operators() { return kEinsumRows; }

}  // namespace penlight::aten
