#include "passes/pooling_first.h"

#include "graph/ops.h"
#include "passes/rewrite.h"
#include "passes/view.h"

namespace penlight::passes {

using namespace graph;

namespace {

class PoolingMover {
 public:
  PoolingMover(const Node& pooling, const std::vector<int>& users, Rewrite& images)
      : pooling_(pooling), users_(users), images_(images) {}

  /// The pooling of x, as `views_` show it.
  Value pooled(Value x) {
    if (users_[x.id()] == 1) {
      if (x.is(Primitive::permute) || x.is(Primitive::reshape)) {
        views_.insert(views_.begin(), x);
        return pooled(x.operand(0));
      }
      if (x.is(Primitive::saturate)) {
        const auto bound = [&](size_t i) { return x.operand(i).node().get<Scalar>().real; };
        return saturate(pooled(x.operand(0)), bound(1), bound(2));
      }
      if (x.is(Function::add) && x.operand(0).type() == x.type() && is_bias(x.operand(1), x)) {
        return pooled(x.operand(0)) + flat(images_[x.operand(1)]);
      }
    }
    Value image = images_[x];
    for (const Value view : views_) {
      image = view.is(Primitive::permute) ? permute(image, view.node().get<Axes>())
                                          : reshape(image, view.shape());
    }
    const Value y = pooling_.result();
    return max_pool(image, pooling_.get<Sliding>().window, {y.size(1), y.size(2)}).values;
  }

 private:
  /// Whether the term of the sum has one element for each channel of the pooled image.
  bool is_bias(Value term, Value sum) const {
    std::optional<View> seen = View{term, term.shape(), dense_strides(term.shape())};
    seen = seen->broadcast(sum.shape()).reshaped(sum.shape());
    for (const Value view : views_) {
      if (!seen) return false;
      seen = view.is(Primitive::permute) ? seen->permuted(view.node().get<Axes>())
                                         : seen->reshaped(view.shape());
    }
    return seen && seen->strides == Strides{0, 0, 0, 1};
  }

  const Node& pooling_;
  const std::vector<int>& users_;
  Rewrite& images_;
  Values views_;
};

}  // namespace

Values pool_first(const Values& results) {
  if (results.empty()) return results;
  Rewrite images({results}, results[0].graph());
  std::vector<int> users(images.value_count());
  bool has_pooling = false;
  for (const Value result : results) ++users[result.id()];
  for (const Node* node : images.nodes()) {
    for (const Value operand : node->operands) ++users[operand.id()];
    has_pooling |= node->primitive == Primitive::max_pool;
  }
  if (!has_pooling) return results;

  for (const Node* node : images.nodes()) {
    // A clamp makes ties, which would change the taps. A dilated window may miss the image.
    if (node->primitive == Primitive::max_pool && users[node->id + 1] == 0 &&
        node->get<Sliding>().window.dilation == Window().dilation && node->result().size() > 0) {
      images[node->result()] = PoolingMover(*node, users, images).pooled(node->operands[0]);
    }
    images.copy(*node);
  }
  return std::move(images).finish().outputs;
}

}  // namespace penlight::passes
