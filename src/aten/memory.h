// PyTorch's mutable, aliased tensors, played out on the graph's pure values.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace penlight::aten {

/// What a variable names: a view of a storage. With no recipe, it is None.
struct Alias {
  size_t storage = 0;
  graph::Value recipe;
  /// Of a complex tensor, whose real part the rest is.
  std::shared_ptr<const Alias> imaginary = nullptr;
};

class Memory {
 public:
  /// A tensor that shares nothing. `row_major` is as for `blank`.
  Alias allocate(graph::Value contents, bool row_major = true);

  /// One that has the `lengths` of `bounded/bounded.h`. It has no true views.
  Alias allocate_bounded(graph::Value contents, graph::Values lengths);

  /// Throws `unsupported` for a complex or a bounded tensor, which is more than one value.
  graph::Value read(const Alias& alias);
  graph::Value read_padded(const Alias& alias);
  /// Says that a length is that number. `with_fixed_lengths` then gives static axes for it.
  void fix_length(graph::Value length, int64_t number) { fixed_lengths_[length.id()] = number; }
  size_t fixed_length_count() const { return fixed_lengths_.size(); }
  Alias with_fixed_lengths(const Alias& alias);
  /// Empty unless the tensor is bounded.
  graph::Values lengths_of(const Alias& alias) const {
    return alias.recipe ? storages_[alias.storage].lengths : graph::Values();
  }

  /// Every alias of the storage sees the new elements. If the write is not `recorded`, as under
  /// no_grad, the gradient passes to the old ones as if they were unchanged.
  void write(const Alias& alias, graph::Value elements, bool recorded);

  /// The same elements, with no gradient so far.
  Alias detach(const Alias& alias);

  /// What `reshape` gives, from the recipe of its view: that view if strides allow, else a copy.
  Alias view_or_copy(const Alias& view);

  /// Says that a copy stands for a view: once either is written to, the other cannot be read.
  void entangle(const Alias& copy, const Alias& original);

  /// Whether PyTorch is known to hold the elements in row-major order.
  static bool is_row_major(const Alias& alias);

  /// Says that no gradient is ever taken with respect to the first contents.
  void freeze(const Alias& alias) { storages_[alias.storage].frozen = true; }

 private:
  struct Storage {
    /// Absent if it is not known whether a write reached them.
    graph::Value contents;
    /// The storage that this one is detached from, and what that held when they last agreed.
    std::optional<size_t> source;
    graph::Value source_contents;
    /// Storages that share elements with this one in PyTorch, or may.
    std::vector<size_t> twins;
    bool frozen = false;
    graph::Values lengths = {};
  };

  graph::Value contents(size_t index);
  void store(size_t index, graph::Value updated, bool recorded);
  void forget(size_t index);

  std::vector<Storage> storages_;
  std::map<size_t, int64_t> fixed_lengths_;
};

}  // namespace penlight::aten
