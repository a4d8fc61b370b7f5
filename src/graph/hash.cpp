#include "graph/hash.h"

#include <bit>

#include "graph/iteration.h"

namespace penlight::graph {
namespace {

class Hasher {
 public:
  uint64_t hash() const { return hash_; }

  template <class... Words>
  void add(Words... words) {
    (add_word(static_cast<uint64_t>(words)), ...);
  }

  void operator()(std::monostate) {}
  void operator()(const Constant&) {}
  void operator()(Slot slot) { add(slot.index); }
  void operator()(Function function) { add(function); }
  void operator()(Reduction reduction) { add(reduction); }
  void operator()(Encoding encoding) { add(encoding); }
  void operator()(const Scalar& number) {
    add(std::bit_cast<int64_t>(number.real), number.integer);
  }
  void operator()(const Range& range) { add(range.axis, range.start, range.step); }
  void operator()(const AlongAxis& along) { add(along.axis, along.reduction, along.descending); }
  void operator()(const Bounds& bounds) { add(bounds.lowest, bounds.highest); }

  void operator()(const Axes& list) {
    add(list.size());
    for (const int64_t item : list) add(item);
  }

  void operator()(const Placement& placement) {
    (*this)(placement.strides);
    add(placement.offset);
  }

  void operator()(const Sliding& sliding) {
    const Window& window = sliding.window;
    for (const auto& pair : {window.size, window.stride, window.padding, window.dilation}) {
      add(pair[0], pair[1]);
    }
    add(sliding.groups, sliding.batch_last);
  }

  void operator()(const Rescaling& rescaling) {
    (*this)(rescaling.sliding);
    add(rescaling.zero, rescaling.lowest, rescaling.highest);
    for (const int32_t zero : rescaling.operand_zeros) add(zero);
    for (const float factor : rescaling.factors) add(std::bit_cast<uint32_t>(factor));
  }

  void operator()(const AttentionForm& form) {
    for (const double real : {form.scale, form.fill, form.dropout})
      add(std::bit_cast<int64_t>(real));
    add(form.has_bias, form.has_flags, form.fill_replaces, form.blind_gives_zero);
    for (const bool wanted : form.wanted) add(wanted);
  }

  void operator()(const Body& body) { add(body->serial); }
  void operator()(const Recurrence& form) { add(form.cell, form.backwards); }

  void operator()(const CachedAttentionForm& form) {
    add(form.offset, form.window, std::bit_cast<int64_t>(form.scale),
        std::bit_cast<int64_t>(form.soft_cap));
  }

 private:
  [[gnu::noinline]] void add_word(uint64_t word) { hash_ = mix(hash_, word); }

  uint64_t hash_ = 0;
};

}  // namespace

uint64_t hash_attribute(const Attribute& attribute) {
  Hasher hasher;
  std::visit(hasher, attribute);
  return hasher.hash() + attribute.index();
}

uint64_t hash_types(const std::vector<Type>& types) {
  Hasher hasher;
  for (const Type& type : types) {
    hasher.add(type.dtype);
    hasher(type.shape);
  }
  return hasher.hash();
}

uint64_t hash_definition(const Node& node) {
  const uint64_t hash = mix(static_cast<uint64_t>(node.primitive), hash_attribute(node.attribute));
  return mix(hash, hash_types(node.results));
}

}  // namespace penlight::graph
