// PyTorch's mutable, aliased tensors, played out on the graph's pure values.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace penlight::aten {

/// What a variable names: a view of a storage. With no recipe, it is None.
struct Alias {
  size_t storage = 0;
  graph::Value recipe;
};

class Memory {
 public:
  /// A tensor that shares nothing. `row_major` is as for `blank`.
  Alias allocate(graph::Value contents, bool row_major = true);

  graph::Value read(const Alias& alias);

  /// Every alias of the storage sees the new elements. If the write is not `recorded`, as under
  /// no_grad, the gradient passes to the old ones as if they were unchanged.
  void write(const Alias& alias, graph::Value elements, bool recorded);

  /// The same elements, with no gradient so far.
  Alias detach(const Alias& alias);

  /// What `reshape` gives, from the recipe of its view: that view if strides allow, else a copy.
  Alias view_or_copy(const Alias& view);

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
    /// Storages that are this one, or copies, depending on a memory order that is not known.
    std::vector<size_t> twins;
    bool frozen = false;
  };

  graph::Value contents(size_t index);
  void store(size_t index, graph::Value updated, bool recorded);
  void forget(size_t index);

  std::vector<Storage> storages_;
};

}  // namespace penlight::aten
