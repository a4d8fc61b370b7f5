// An example's gradient for a linear layer, a convolution or a table is a sum of outer products,
// one for each of its places t: G = sum_t l_t r_t^T. So
//
//   |G|^2 = sum_{s,t} (l_s . l_t) (r_s . r_t)
//
// and the clipped sum is the ordinary gradient, with each example's r scaled. G itself is formed
// only where it is smaller than its factors, or has none.
#include "train/privacy/clipping.h"

#include "graph/ops.h"
#include "train/gradient.h"
#include "train/privacy/separation.h"
#include "train/safeguards.h"

namespace penlight::train {

using namespace graph;

namespace {

/// A node that pools, as a term of a matrix.
struct Term {
  const Node* node = nullptr;
  bool is_transposed = false;
  /// Each is [examples, places, width]; or, as int64 [examples, places, 1], stands for one-hot
  /// rows.
  Value left;
  Value right;
};

std::optional<Term> term_of(Value x, const Examples& examples) {
  const bool is_transposed = x.is(Primitive::permute) && x.rank() == 2;
  const Node& node = (is_transposed ? x.operand(0) : x).node();
  if (!examples.pools(node)) return std::nullopt;
  const auto part = [&](size_t operand) {
    return examples.split(node.operands[operand], examples.pooled_axis(node, operand));
  };
  Term term{&node, is_transposed};
  if (node.primitive == Primitive::matmul && x.rank() == 2) {
    term.left = transposed(part(0));
    term.right = part(1);
  } else if (x.rank() == 2 && scatters_rows(node.result())) {
    term.left = examples.split(slice(node.operands[1], 1, 0, 1), examples.pooled_axis(node, 1));
    term.right = part(2);
  } else if (node.primitive == Primitive::convolution_filter_gradient &&
             node.get<Sliding>().groups == 1) {
    const Value patches =
        examples.split(patches_of(node), {-6, examples.pooled_axis(node, 0).repeat});
    term.left = reshape(patches, {examples.count(), -1, x.size() / x.size(3)});
    term.right = reshape(part(1), {examples.count(), -1, x.size(3)});
  } else {
    return std::nullopt;
  }
  if (is_transposed) std::swap(term.left, term.right);
  return term;
}

/// [examples, a's places, b's places].
Value inner_products(Value a, Value b) {
  const bool a_is_hot = a.dtype() == DType::int64;
  const bool b_is_hot = b.dtype() == DType::int64;
  if (a_is_hot && b_is_hot) return cast(equal(a, transposed(b)), DType::float32);
  if (a_is_hot) return transposed(inner_products(b, a));
  if (b_is_hot) return gather(a, 2, transposed(b));
  return a.size(1) * b.size(1) == 1 ? sum(a * b, {2}) : matmul(a, transposed(b));
}

Value squared_lengths(Value x) {
  return x.dtype() == DType::int64 ? scalar(x.graph(), 1) : sum(x * x, {2});
}

Value sum_for_each(Value x) {
  Shape column(x.shape().size(), 1);
  column[0] = x.size(0);
  return flat(sum_to(x, column));
}

/// A gradient that is known by the factors of its terms.
class Factored {
 public:
  Factored(Value gradient, const Examples& examples) : examples_(examples) {
    // A norm is the same in any arrangement.
    Value core = gradient;
    for (; core.is(Primitive::reshape) || core.is(Primitive::permute); core = core.operand(0)) {
      views_.push_back(&core.node());
    }
    for (const Value summand : summands_of(core)) {
      const std::optional<Term> term =
          summand.shape() == core.shape() ? term_of(summand, examples) : std::nullopt;
      if (!term) return;
      terms_.push_back(*term);
    }
    // Each pair of terms takes nodes of its own.
    constexpr size_t kMostTerms = 8;
    int64_t factors = 0;
    for (const Term& term : terms_) factors += term.left.size() + term.right.size();
    pays_ = terms_.size() <= kMostTerms && factors < examples.count() * core.size();
  }

  bool pays() const { return pays_; }

  Value squared_norms() const {
    Value total = scalar(terms_[0].left.graph(), 0);
    for (size_t i = 0; i < terms_.size(); ++i) {
      for (size_t j = 0; j <= i; ++j) {
        const Value pair = sum_for_each(inner_products(terms_[i].left, terms_[j].left) *
                                        inner_products(terms_[i].right, terms_[j].right));
        total = total + (i == j ? pair : 2 * pair);
      }
    }
    if (terms_.size() == 1 && terms_[0].left.size(1) == 1) return total;
    // The places' products may cancel, and leave only their rounding. With s_t = |l_t| |r_t|, that
    // follows sum_t s_t^2 where the errors are independent, and (sum_t s_t)^2 where places repeat.
    // Each margin is several times the most that was measured.
    constexpr double kIndependent = 0x1p-15;
    constexpr double kRepeated = 0x1p-20;
    total = maximum(total, 0);
    Value sizes = scalar(total.graph(), 0);
    for (const Term& term : terms_) {
      const Value squares = squared_lengths(term.left) * squared_lengths(term.right);
      total = total + kIndependent * sum_for_each(squares);
      sizes = sizes + sum_for_each(sqrt(squares));
    }
    return total + kRepeated * sizes * sizes;
  }

  Value weighted_sum(Value factors) const {
    Value total;
    for (const auto& [node, is_transposed, left, right] : terms_) {
      Values operands = node->operands;
      const bool first_is_smaller =
          node->primitive == Primitive::matmul && operands[0].size() < operands[1].size();
      const size_t i = first_is_smaller ? 0 : operands.size() - 1;
      operands[i] = examples_.scaled(operands[i], examples_.pooled_axis(*node, i), factors);
      Value term = node->graph->add(node->primitive, operands, node->attribute, node->results);
      if (is_transposed) term = transposed(term);
      total = total ? total + term : term;
    }
    for (auto view = views_.rbegin(); view != views_.rend(); ++view) {
      total = total.graph().add((*view)->primitive, {total}, (*view)->attribute, (*view)->results);
    }
    return total;
  }

 private:
  const Examples& examples_;
  /// From the gradient inwards.
  std::vector<const Node*> views_;
  std::vector<Term> terms_;
  bool pays_ = false;
};

}  // namespace

Values clipped_sums(const Examples& examples, const Values& gradients, const Clipping& clipping) {
  Separation separation(examples, Separation::Use::gradient);
  std::vector<Factored> factored;
  Values parts;
  Value squares = full_like(clipping.present, 0);
  for (const Value gradient : gradients) {
    const bool by_factors = factored.emplace_back(gradient, examples).pays();
    const Value part = parts.emplace_back(by_factors ? Value() : separation.by_example(gradient));
    squares = squares + (part ? sum_for_each(part * part) : factored.back().squared_norms());
  }
  const Value factors =
      clipping_factor(sqrt(squares), scalar(squares.graph(), clipping.max_norm)) * clipping.present;
  Values sums;
  for (size_t i = 0; i < gradients.size(); ++i) {
    sums.push_back(
        parts[i] ? squeeze(sum(examples.scaled(parts[i], {-parts[i].rank()}, factors), {0}), 0)
                 : factored[i].weighted_sum(factors));
  }
  return sums;
}

}  // namespace penlight::train
