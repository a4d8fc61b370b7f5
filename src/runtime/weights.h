// A module's own weights.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "aten/survey.h"
#include "formats/program.h"

namespace penlight::runtime {

struct Weight {
  const formats::Weight* definition = nullptr;
  /// The elements, with their axes in `order`. Those of a weight that changes never move; those of
  /// a frozen one are never written to.
  core::Tensor stored;
  Axes order;
  bool trainable = false;
  /// Whether it is trainable, or the model writes it.
  bool changes = false;
  aten::TableKind table = aten::TableKind::none;

  const std::string& name() const;
  bool in_state_dict() const { return definition->role != formats::Weight::Role::constant; }
  bool is_mapped() const { return stored.data() == definition->value.data(); }

  /// A copy, in PyTorch's order, of a tensor laid out as `stored` is.
  core::Tensor exported(const core::Tensor& tensor) const;
  /// A tensor from outside, laid out as `stored` is; it may share the elements. Throws if its shape
  /// or type does not fit.
  core::Tensor imported(const core::NamedTensor& source) const;
};

/// New values that have been checked, so that setting them cannot fail.
using Replacements = std::map<size_t, core::Tensor>;

class Weights {
 public:
  /// Copies the weights that change, and leaves the others in the file. A large table is copied a
  /// page at a time, as its rows are written.
  Weights(const formats::Method& method, const std::vector<bool>& trainable,
          const std::vector<bool>& written);

  size_t size() const { return all_.size(); }
  const Weight& operator[](size_t index) const { return all_[index]; }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }

  std::optional<size_t> find(std::string_view name) const;
  /// Throws if no weight has the name.
  size_t index_of(std::string_view name) const;

  /// Under all their names, in PyTorch's order. Unless `copy`, they may share a weight's elements.
  std::vector<core::NamedTensor> state_dict(bool changing_only, bool copy) const;

  /// Unless `strict`, names may be missing or unknown.
  Replacements check_state_dict(std::span<const core::NamedTensor> tensors, bool strict) const;

  /// Returns whether a frozen weight is among them.
  bool replace(Replacements replacements) noexcept;

 private:
  std::vector<Weight> all_;
  std::map<std::string_view, size_t> by_name_;
  std::map<std::string_view, size_t> module_places_;
};

}  // namespace penlight::runtime
