// An update rule is how an optimiser changes one parameter: a function, and a row that lists its
// settings and its state. Validation, checkpoints and the front ends all go by the row.
#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <map>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "train/settings.h"

namespace penlight::train {

/// A coefficient is a number that an update multiplies or adds. It is computed in double before
/// each step and is an input of the plan, so a new rate compiles nothing. `step` counts the updates
/// to the parameter's state, from 1.
using Coefficient = std::function<double(const Settings& settings, double step)>;
inline constexpr int64_t kMaxCoefficients = 8;

/// What a rule's function works with, as it records the update of one parameter.
struct Update {
  const Settings& settings;
  graph::Value parameter;
  graph::Value gradient;
  /// The function replaces each with its new value.
  std::map<std::string_view, graph::Value> state;
  /// The coefficients asked for so far, and the vector in which a run finds their values.
  std::vector<Coefficient> coefficients;
  graph::Value coefficient_values;

  /// The only way in which a formula may depend on a setting; not for "lr".
  bool is_on(std::string_view setting) const { return settings[setting] != 0; }

  graph::Value coefficient(Coefficient formula);
  /// The setting, and 1 minus it, as coefficients. The name must be a literal.
  graph::Value operator[](std::string_view setting);
  graph::Value complement(std::string_view setting);
};

/// A list within a constant row. One that is too long does not compile.
template <class Item, size_t kCapacity>
class InlineList {
 public:
  consteval InlineList(std::initializer_list<Item> items) {
    for (const Item& item : items) items_[size_++] = item;
  }
  constexpr const Item* begin() const { return items_.data(); }
  constexpr const Item* end() const { return items_.data() + size_; }

 private:
  std::array<Item, kCapacity> items_ = {};
  size_t size_ = 0;
};

struct UpdateRule {
  /// A tensor of the parameter's shape.
  struct State {
    std::string_view name;
    /// The setting without which it is not needed; empty if it always is.
    std::string_view setting;
    /// The setting that it starts at; empty for zero.
    std::string_view start;

    bool is_needed(const Settings& values) const { return setting.empty() || values[setting] != 0; }
  };

  /// Of the class, the settings and the state: all as in torch.optim.
  std::string_view name;
  /// Gives the parameter's new value.
  graph::Value (*function)(Update& update) = nullptr;
  InlineList<Setting, Settings::kCapacity> settings;
  InlineList<State, 4> state;
  /// Throws if settings that are each in range contradict each other. May be null.
  void (*check_together)(const Settings& settings) = nullptr;
  /// Whether an element with a gradient of zero stays as it is, with its state. Null if never.
  bool (*rests_without_gradient)(const Settings& settings) = nullptr;
  /// Whether it is defined only on the rows of a sparse table that were read.
  bool is_lazy = false;

  Settings defaults() const { return Settings(settings); }
  void check(const Settings& values) const;
};

/// A rule's index is its `penlight_algorithm`.
std::span<const UpdateRule> update_rules();

}  // namespace penlight::train
