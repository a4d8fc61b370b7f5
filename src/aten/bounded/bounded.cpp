#include "aten/bounded/bounded.h"

#include <algorithm>

#include "aten/bounded/lockstep.h"
#include "aten/bounded/padding.h"
#include "aten/formulas.h"

namespace penlight::aten {
namespace {

/// Stand-ins are inputs in slots that no run supplies, below those of `recipe.h`.
constexpr size_t kLastStandInSlot = SIZE_MAX - 16;

/// Which count each length of the operands is a multiple of.
class Counts {
 public:
  /// If it `merges`, counts with the same bound are taken for one, and a run checks that they are.
  Counts(const std::vector<Bounded>& operands, bool merges) {
    for (const auto& [value, lengths, most] : operands) {
      if (most > 0) add(value, most, merges);
      for (size_t axis = 0; axis < lengths.size(); ++axis) {
        if (lengths[axis]) add(lengths[axis], value.shape()[axis], merges);
      }
    }
  }

  /// How many times its room a length has in the trace that doubles count `trace - 1`.
  int64_t growth(Value length, size_t trace) const {
    return indices_.at(length.id()) + 1 == trace ? 2 : 1;
  }

  std::vector<Lockstep::Count> all;
  Values equalities;

 private:
  void add(Value length, int64_t most, bool merges) {
    Value count = length;
    while (count.is(Function::multiply)) {
      const size_t side = count.operand(0).is(Primitive::scalar) ? 0 : 1;
      const int64_t factor = known_integer(count.operand(side)).value_or(0);
      if (factor <= 0 || most % factor != 0) break;
      count = count.operand(1 - side);
      most /= factor;
    }
    const auto known = std::ranges::find_if(all, [&](const Lockstep::Count& other) {
      return other.most == most && (merges || other.value == count);
    });
    indices_[length.id()] = static_cast<size_t>(known - all.begin());
    if (known == all.end()) {
      all.push_back({count, most});
    } else if (known->value != count) {
      equalities.push_back(equal(known->value, count));
    }
  }

  std::map<size_t, size_t> indices_;
};

Lifted lift_over(const Counts& counts, const std::vector<Bounded>& operands,
                 const std::string& place, const std::function<Values(const Values&)>& formula) {
  constexpr size_t kMostCounts = 256;
  refuse_bounded_if(counts.all.size() > kMostCounts, "a call on so many tensors with");
  std::vector<Lockstep::Row> stand_ins(operands.size());
  std::vector<Lockstep::Row> results;
  for (size_t trace = 0; trace <= counts.all.size(); ++trace) {
    Values given;
    for (const auto& [value, lengths, most] : operands) {
      Value x = value;
      if (most > 0) x = integer(x.graph(), most * counts.growth(value, trace));
      if (!lengths.empty()) {
        Type type = x.type();
        for (size_t axis = 0; axis < lengths.size(); ++axis) {
          if (lengths[axis]) type.shape[axis] *= counts.growth(lengths[axis], trace);
        }
        x = input(x.graph(), kLastStandInSlot - given.size(), type);
      }
      stand_ins[given.size()].push_back(x);
      given.push_back(x);
    }
    const Values found = formula(given);
    if (trace == 0) results.resize(found.size());
    refuse_bounded_if(found.size() != results.size());
    for (size_t i = 0; i < found.size(); ++i) results[i].push_back(found[i]);
  }

  Lockstep lockstep(counts.all, place);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].lengths.empty()) lockstep.define(stand_ins[i], operands[i].value);
  }
  Lifted lifted;
  for (const Lockstep::Row& row : results) lifted.results.push_back(lockstep.translate(row));
  lifted.guards = lockstep.guards;
  for (const Value same : counts.equalities) {
    lifted.guards.push_back(
        check(wide(same), {1, 1, kInvalid, text(place, ": two sizes that depend on data differ")}));
  }
  return lifted;
}

}  // namespace

Lifted lift(const std::vector<Bounded>& operands, const std::string& place,
            const std::function<Values(const Values&)>& formula) {
  const Counts apart(operands, /*merges=*/false);
  const Counts merged(operands, /*merges=*/true);
  try {
    return lift_over(apart, operands, place, formula);
  } catch (const Failure& failure) {
    // Shapes that do not fit show that the formula takes two lengths to be equal.
    if (failure.code() != kInvalid || merged.equalities.empty()) throw;
    return lift_over(merged, operands, place, formula);
  }
}

}  // namespace penlight::aten
