#include "plan/epilogue.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "passes/view.h"
#include "plan/inlining.h"

namespace penlight::plan {

using namespace graph;

namespace {

/// Reads a chain from its end back to the product, one optional stage at a time.
class Matcher {
 public:
  Matcher(const std::vector<bool>& inlined, const std::vector<int>& users)
      : inlined_(inlined), users_(users) {}

  std::optional<FinishedProduct> match(Value end) const {
    FinishedProduct found;
    Value x = take_bound(end, Function::minimum, found.epilogue.highest);
    x = take_bound(x, Function::maximum, found.epilogue.lowest);
    if (!x) return std::nullopt;
    if (match_affine(x, found)) return found;
    for (size_t side = 0; side < 2 && x.is(Function::add); ++side) {
      const Value addend = x.operand(1 - side);
      if (!is_stored(addend) || !access_of(addend).is_dense()) continue;
      if (FinishedProduct sum = found; match_affine(link(x.operand(side)), sum)) {
        sum.epilogue.adds = true;
        sum.operands.push_back(addend);
        return sum;
      }
    }
    return std::nullopt;
  }

 private:
  /// The value under the operand, if it is all of that value and its only use.
  Value link(Value operand) const {
    const Value base = base_of(operand);
    const bool is_private = users_[base.id()] == 1 && passes::View::of(operand).is_whole();
    return is_private && (inlined_[base.id()] || !base.is(Primitive::map)) ? base : Value();
  }

  bool is_stored(Value operand) const {
    const Value base = base_of(operand);
    return !inlined_[base.id()] && !base.is(Primitive::scalar);
  }

  Value take_bound(Value x, Function function, float& bound) const {
    if (!x || !x.is(function)) return x;
    const Value number = base_of(x.operand(1));
    if (!number.is(Primitive::scalar) || std::isnan(number.node().get<Scalar>().real)) return {};
    bound = static_cast<float>(number.node().get<Scalar>().real);
    return link(x.operand(0));
  }

  /// Whether the operand repeats one dense row.
  bool is_per_column(Value operand) const {
    return is_stored(operand) && access_of(operand).strides == Strides{1, 0};
  }

  /// Takes a stage whose other operand is a row, and puts that before the operands found so far.
  Value take_row(Value x, Function function, bool& flag, Values& operands) const {
    for (size_t side = 0; side < 2 && x && x.is(function); ++side) {
      if (!is_per_column(x.operand(1 - side))) continue;
      flag = true;
      operands.insert(operands.begin(), x.operand(1 - side));
      return link(x.operand(side));
    }
    return x;
  }

  bool match_affine(Value x, FinishedProduct& found) const {
    FinishedProduct result = found;
    x = take_row(x, Function::add, result.epilogue.shifts, result.operands);
    x = take_row(x, Function::multiply, result.epilogue.scales, result.operands);
    if (!x || !(x.is(Primitive::matmul) || x.is(Primitive::convolution))) return false;
    if (x.is(Primitive::convolution) && x.node().get<Sliding>().batch_last) return false;
    const auto fits = [&](Value row) { return access_of(row).cuts[0] == x.size(-1); };
    if (!std::ranges::all_of(result.operands, fits)) return false;
    result.product = &x.node();
    found = result;
    return true;
  }

  const std::vector<bool>& inlined_;
  const std::vector<int>& users_;
};

}  // namespace

std::map<size_t, FinishedProduct> find_epilogues(const std::vector<const Node*>& nodes,
                                                 const Values& roots,
                                                 const std::vector<bool>& inlined) {
  std::vector<int> users(inlined.size());
  for (const Value root : roots) ++users[base_of(root).id()];
  for (const Node* node : nodes) {
    if (node->primitive == Primitive::strided) continue;
    for (const Value operand : node->operands) ++users[base_of(operand).id()];
  }
  const Matcher matcher(inlined, users);
  std::map<size_t, FinishedProduct> found;
  for (const Node* node : nodes) {
    if (node->primitive != Primitive::map || inlined[node->id]) continue;
    if (std::optional<FinishedProduct> match = matcher.match(node->result())) {
      found.emplace(node->id, std::move(*match));
    }
  }
  return found;
}

}  // namespace penlight::plan
