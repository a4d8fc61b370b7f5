#include "passes/rewrite.h"

namespace penlight::passes {

using namespace graph;

namespace {

Value apply_rules(Value value, std::span<const Rule> rules) {
  for (const Rule rule : rules) {
    const Value replacement = rule(value.node());
    if (!replacement) continue;
    require(replacement.type() == value.type(), ErrorCode::internal, "a rewrite of ",
            primitive_name(value.node().primitive), " changed its type");
    // An older value has been through the rules already.
    return replacement.id() < value.id() ? replacement : apply_rules(replacement, rules);
  }
  return value;
}

}  // namespace

Computation rewrite(Computation computation, std::span<const Rule> rules, Graph& target,
                    Values images) {
  Values roots = computation.roots();
  if (roots.empty()) return computation;
  images.resize(roots[0].graph().value_count());
  const auto translate = [&](Values values) {
    for (Value& value : values) value = images[value.id()];
    return values;
  };

  for (const Node* node : ancestors(roots)) {
    const Value copy =
        target.add(node->primitive, translate(node->operands), node->attribute, node->results);
    for (size_t index = 0; index < node->results.size(); ++index) {
      Value& image = images[node->id + index];
      if (!image) image = index == 0 ? apply_rules(copy, rules) : copy.node().result(index);
    }
  }
  computation.set_roots(translate(std::move(roots)));
  return computation;
}

}  // namespace penlight::passes
