#include "graph/print.h"

#include <array>
#include <span>

#include "graph/sources.h"

namespace penlight::graph {
namespace {

const char* name_of(Reduction reduction) {
  constexpr std::array kNames = {"last", "sum", "product", "maximum", "minimum"};
  return kNames[static_cast<size_t>(reduction)];
}

/// What an attribute adds after the operands.
struct Details {
  std::string operator()(const auto& /*attribute*/) const { return {}; }
  std::string operator()(Slot slot) const { return text(" slot ", slot.index); }
  std::string operator()(Encoding encoding) const { return text(" ", encoding_name(encoding)); }
  std::string operator()(const Body& /*body*/) const { return ""; }
  std::string operator()(const Axes& order) const { return text(" ", order); }
  std::string operator()(const Bounds& bounds) const {
    return text(" from ", bounds.lowest, " to ", bounds.highest);
  }
  std::string operator()(const Range& range) const {
    return text(" axis ", range.axis, " start ", range.start, " step ", range.step);
  }
  std::string operator()(const Placement& placement) const {
    return text(" strides ", placement.strides, " offset ", placement.offset);
  }
  std::string operator()(const AlongAxis& along) const {
    return text(" axis ", along.axis, along.descending ? " descending" : "",
                along.reduction != Reduction::none ? text(" ", name_of(along.reduction)) : "");
  }
  std::string operator()(const Sliding& sliding) const {
    using Pair = std::span<const int64_t>;
    const auto& [size, stride, padding, dilation] = sliding.window;
    return text(" window ", Pair(size), " stride ", Pair(stride), " padding ", Pair(padding),
                " dilation ", Pair(dilation), " groups ", sliding.groups,
                sliding.batch_last ? " batch last" : "");
  }
  std::string operator()(const Rescaling& rescaling) const { return (*this)(rescaling.sliding); }
  std::string operator()(const CachedAttentionForm& form) const {
    return text(" offset ", form.offset, " window ", form.window, " scale ", form.scale);
  }
  std::string operator()(const Recurrence& form) const {
    constexpr const char* kCells[] = {" lstm", " gru", " tanh", " relu"};
    return text(kCells[static_cast<int>(form.cell)], form.backwards ? " backwards" : "");
  }
  std::string operator()(const AttentionForm& form) const {
    return text(" scale ", form.scale, " fill ", form.fill, " dropout ", form.dropout);
  }
};

class Printer {
 public:
  void add(const Node& node) {
    names_.resize(node.id + node.results.size());
    if (node.primitive == Primitive::scalar) {
      names_[node.id] = text(uniform_value(node.result()).value_or(0));
      return;
    }
    Values results;
    std::string types;
    for (const Type& type : node.results) {
      results.push_back(node.result(results.size()));
      names_[results.back().id()] = text("%", next_number_++);
      types += text(" ", dtype_name(type.dtype), type.shape);
    }
    const std::string operands = node.operands.empty() ? "" : text("(", list(node.operands), ")");
    add_line(text(list(results), " = ", title(node), operands,
                  std::visit(Details(), node.attribute), " :", types));
  }

  void add_line(const std::string& line) { lines_ += line + "\n"; }

  std::string list(const Values& values) const {
    std::string words;
    for (const Value value : values) words += (words.empty() ? "" : ", ") + names_[value.id()];
    return words;
  }

  const std::string& lines() const { return lines_; }

 private:
  static std::string title(const Node& node) {
    if (node.primitive == Primitive::map) return text(kFunctions[node.get<Function>()].name);
    if (node.primitive == Primitive::reduce) return text("reduce_", name_of(node.get<Reduction>()));
    return node.definition().name;
  }

  std::vector<std::string> names_;
  size_t next_number_ = 0;
  std::string lines_;
};

}  // namespace

std::string to_text(const Computation& computation) {
  Printer printer;
  for (const Node* node : ancestors(computation.roots())) printer.add(*node);
  if (!computation.guards.empty()) printer.add_line("guard " + printer.list(computation.guards));
  for (const Assignment& assignment : computation.assignments) {
    printer.add_line(text("slot ", assignment.slot, " <- ", printer.list({assignment.value})));
  }
  if (!computation.outputs.empty()) printer.add_line("return " + printer.list(computation.outputs));
  return printer.lines();
}

}  // namespace penlight::graph
