#include "aten/memory.h"

#include <cmath>
#include <utility>

#include <algorithm>

#include "aten/recipe.h"
#include "aten/selection.h"
#include "graph/ops.h"

namespace penlight::aten {
namespace {

using namespace graph;  // NOLINT(google-build-using-namespace)

/// The elements of `updated` with the gradient of `original`.
Value straight_through(Value original, Value updated) {
  if (!is_floating(updated.dtype())) return updated;
  const Value fixed = stop_gradient(original);
  return stop_gradient(updated) + where(abs(fixed) < HUGE_VAL, original - fixed, 0);
}

}  // namespace

Alias Memory::allocate(Value contents, bool row_major) {
  if (!contents) return {};
  storages_.push_back({.contents = contents});
  return {storages_.size() - 1, blank(contents, row_major)};
}

Alias Memory::allocate_bounded(Value contents, Values lengths) {
  const Alias alias = allocate(contents, /*row_major=*/false);
  if (contents) storages_.back().lengths = std::move(lengths);
  return alias;
}

Alias Memory::with_fixed_lengths(const Alias& alias) {
  Values lengths = lengths_of(alias);
  if (lengths.empty() || alias.imaginary) return alias;
  Value x = read_padded(alias);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const auto fixed =
        lengths[axis] ? fixed_lengths_.find(lengths[axis].id()) : fixed_lengths_.end();
    if (fixed == fixed_lengths_.end()) continue;
    x = slice(x, axis, 0, fixed->second);
    lengths[axis] = {};
  }
  if (lengths == lengths_of(alias)) return alias;
  if (std::ranges::count(lengths, Value()) == x.rank()) lengths.clear();
  return allocate_bounded(x, lengths);
}

Value Memory::read(const Alias& alias) {
  require(!alias.recipe || storages_[alias.storage].lengths.empty(), ErrorCode::unsupported,
          "a shape that depends on data is not supported here");
  return read_padded(alias);
}

Value Memory::read_padded(const Alias& alias) {
  require(!alias.imaginary, ErrorCode::unsupported, "a complex tensor is not supported here");
  return alias.recipe ? view_of(alias.recipe, contents(alias.storage)) : Value();
}

void Memory::write(const Alias& alias, Value elements, bool recorded) {
  store(alias.storage, written_through(alias.recipe, contents(alias.storage), elements), recorded);
}

Alias Memory::detach(const Alias& alias) {
  if (!alias.recipe || !is_floating(alias.recipe.dtype())) return alias;
  const auto imaginary =
      kHasComplex && alias.imaginary ? std::make_shared<Alias>(detach(*alias.imaginary)) : nullptr;
  storages_.push_back({.source = alias.storage, .frozen = true});
  return {storages_.size() - 1, alias.recipe, imaginary};
}

Alias Memory::view_or_copy(const Alias& view) {
  if (has_known_layout(view.recipe)) return placement_of(view.recipe) ? view : allocate(read(view));
  const Alias twin = allocate(read(view));
  entangle(twin, view);
  return twin;
}

void Memory::entangle(const Alias& copy, const Alias& original) {
  for (const Alias* a : {&copy, copy.imaginary.get()}) {
    for (const Alias* b : {&original, original.imaginary.get()}) {
      if (a == nullptr || b == nullptr || a->storage == b->storage) continue;
      storages_[a->storage].twins.push_back(b->storage);
      storages_[b->storage].twins.push_back(a->storage);
    }
  }
}

bool Memory::is_row_major(const Alias& alias) {
  if (!has_known_layout(alias.recipe)) return false;
  const std::optional<Placement> placement = placement_of(alias.recipe);
  if (!placement) return false;
  // Gaps and repeats do not count: a result keeps only the order of its operand's strides.
  int64_t previous = 0;
  for (size_t axis = placement->strides.size(); axis-- > 0;) {
    const int64_t stride = placement->strides[axis];
    if (stride == 0 || alias.recipe.shape()[axis] == 1) continue;
    if (stride < previous) return false;
    previous = stride;
  }
  return true;
}

Value Memory::contents(size_t index) {
  Storage& storage = storages_[index];
  if (storage.source && contents(*storage.source) != storage.source_contents) {
    storage.source_contents = contents(*storage.source);
    storage.contents = stop_gradient(storage.source_contents);
  }
  require(
      static_cast<bool>(storage.contents), ErrorCode::unsupported,
      "an earlier write may reach this tensor through a view that cannot be followed: a reshape of "
      "permuted elements, or a view of a complex tensor or of one whose shape depends on data; "
      "use view() or clone() there");
  return storage.contents;
}

void Memory::store(size_t index, Value updated, bool recorded) {
  const Value original = contents(index);
  for (const size_t twin : std::exchange(storages_[index].twins, {})) {
    std::erase(storages_[twin].twins, index);
    forget(twin);
  }
  Storage& storage = storages_[index];
  if (recorded) {
    storage.contents = updated;
    storage.frozen = false;
  } else {
    storage.contents =
        storage.frozen ? stop_gradient(updated) : straight_through(original, updated);
  }
  if (storage.source) {
    store(*storage.source, updated, false);
    storage.source_contents = contents(*storage.source);
  }
}

void Memory::forget(size_t index) {
  Storage& storage = storages_[index];
  storage.contents = {};
  for (const size_t twin : std::exchange(storage.twins, {})) forget(twin);
  if (storage.source) forget(*storage.source);
}

}  // namespace penlight::aten
