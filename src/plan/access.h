// How an elementwise step walks one of its operands, and whether several walks fit one loop nest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"

namespace penlight::plan {

/// Names a piece of memory: the value with that id or, past the ids, an assignment's slot or a
/// temporary.
using BufferId = size_t;

/// The row-major positions, in rising order, at which a loop nest's axes begin: for the shape
/// [2, 3, 4], they are 4, 12 and 24. Each divides the next, and the last is the number of elements.
using Cuts = std::vector<int64_t>;

/// The coarsest loop nest that refines both; absent if there is none.
std::optional<Cuts> merge_cuts(const Cuts& a, const Cuts& b);

Shape shape_of(const Cuts& cuts);

/// Axes are merged as far as they go, so two walks over the same elements compare equal.
struct Access {
  BufferId buffer = 0;
  DType dtype = DType::float32;
  int64_t offset = 0;
  Cuts cuts;
  /// One for each cut, from the innermost axis on.
  Strides strides;

  Access(BufferId buffer, DType dtype, const Shape& shape, const Strides& strides, int64_t offset);
  /// The first `size` elements, one by one.
  Access(BufferId buffer, DType dtype, int64_t size);

  bool operator==(const Access&) const = default;
  bool same_walk(const Access& other) const {
    return cuts == other.cuts && strides == other.strides && offset == other.offset;
  }

  int64_t size() const { return cuts.back(); }
  /// Whether it steps through a run of elements one by one.
  bool is_dense() const { return cuts.size() == 1 && strides[0] == 1; }

  /// The same walk, staying at each element for `times` positions.
  Access repeated(int64_t times) const;

  /// From the outermost axis on, for a loop nest that refines its own.
  Strides strides_in(const Cuts& nest) const;
};

}  // namespace penlight::plan
