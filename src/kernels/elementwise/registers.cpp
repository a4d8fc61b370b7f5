#include "kernels/elementwise/registers.h"

#include <algorithm>
#include <span>

#include "core/buffer.h"
#include "core/error.h"

namespace penlight::kernels::elementwise {
namespace {

std::span<Place> sources_of(Step& step) { return {step.sources, step.source_count}; }

template <class Visit>
void for_each_place(Step& step, const Visit& visit) {
  for (Place& source : sources_of(step)) visit(source);
  visit(step.target);
}

template <class Visit>
void for_each_step(Program& program, const Visit& visit) {
  for (Steps* steps :
       {&program.start, &program.prologue, &program.body, &program.spill, &program.finish}) {
    for (Step& step : *steps) visit(step);
  }
}

bool is_register(const Place& place) { return place.base == kRegisterBase; }

/// Whether two places have the same layout, as an output and the input that it overwrites do.
bool is_alike(const Place& a, const Place& b) {
  return a.row_stride == b.row_stride && a.column_stride == b.column_stride &&
         element_size(a.dtype) == element_size(b.dtype);
}

/// Whether `step` copies a register to an output that could stand in for it.
bool is_plain_store(const Step& step, size_t first_output) {
  const Place& from = step.sources[0];
  const Place& to = step.target;
  if (to.base < first_output || step.source_count != 1) return false;
  const bool has_same_rows = from.column_stride == 0
                                 ? to.row_stride == from.row_stride
                                 : (to.row_stride == 0) == (from.row_stride == 0);
  return is_register(from) && from.dtype == to.dtype && from.column_stride == to.column_stride &&
         has_same_rows;
}

/// Stores come last, so the steps that this redirects are never taken for stores.
void store_directly(Steps& steps, size_t first_output) {
  for (size_t store = 0; store < steps.size(); ++store) {
    if (!is_plain_store(steps[store], first_output)) continue;
    const Place from = steps[store].sources[0];
    const Place to = steps[store].target;
    const auto reads_overwritable = [&](Step& step) {
      return std::ranges::any_of(sources_of(step), [&](const Place& source) {
        return source.base >= kFirstOperandBase && source.base < first_output &&
               is_alike(source, to);
      });
    };
    const auto writer = std::ranges::find(steps, from, &Step::target);
    if (writer == steps.end() || std::any_of(writer + 1, steps.end(), reads_overwritable)) continue;
    steps.erase(steps.begin() + static_cast<ptrdiff_t>(store--));
    for (Step& step : steps) {
      for_each_place(step, [&](Place& place) {
        if (place == from) place = to;
      });
    }
  }
}

/// Registers that live within the body share their bytes; the others keep theirs.
class Allocator {
 public:
  Allocator(const Tiling& tiling, Program& program) : tiling_(tiling), program_(program) {}

  void run() {
    for_each_step(program_, [&](Step& step) {
      for_each_place(step, [&](const Place& place) {
        if (!is_register(place)) return;
        registers_.resize(std::max<size_t>(registers_.size(), place.offset + 1));
        registers_[place.offset].last_use = &step;
      });
    });
    for (Steps* steps : {&program_.start, &program_.prologue}) {
      for (const Step& step : *steps) define(step.target, false);
    }
    for (Step& step : program_.body) {
      for (const Place& source : sources_of(step)) release_after(source, step);
      define(step.target, true);
    }
    for_each_step(program_, [&](Step& step) {
      for_each_place(step, [&](Place& place) {
        if (is_register(place)) place.offset = registers_[place.offset].offset;
      });
    });
  }

 private:
  struct Register {
    const Step* last_use = nullptr;
    uint32_t offset = 0;
    bool defined = false;
    bool shared = false;
  };

  void release_after(Place place, const Step& step) {
    if (!is_register(place)) return;
    Register& source = registers_[place.offset];
    if (!source.shared || source.last_use != &step) return;
    source.shared = false;
    place.offset = source.offset;
    free_.push_back(place);
  }

  /// A target may take over a source's bytes only if their elements line up.
  void define(const Place& place, bool shared) {
    if (!is_register(place) || registers_[place.offset].defined) return;
    Register& target = registers_[place.offset];
    target.defined = true;
    target.shared = shared;
    for (size_t i = free_.size(); i-- > 0;) {
      if (!is_alike(free_[i], place)) continue;
      target.offset = free_[i].offset;
      free_.erase(free_.begin() + static_cast<ptrdiff_t>(i));
      return;
    }
    const int64_t elements = (place.row_stride != 0 ? tiling_.tile_rows : 1) *
                             (place.column_stride != 0 ? tiling_.tile_columns : 1);
    const int64_t end =
        static_cast<int64_t>(program_.register_bytes) +
        round_up(elements * static_cast<int64_t>(element_size(place.dtype)), kAlignment);
    require(end <= INT32_MAX, ErrorCode::out_of_memory, "rows of ", tiling_.tile_columns,
            " elements are too long to hold");
    target.offset = static_cast<uint32_t>(program_.register_bytes);
    program_.register_bytes = static_cast<size_t>(end);
  }

  const Tiling& tiling_;
  Program& program_;
  std::vector<Register> registers_;
  std::vector<Place> free_;
};

void join_loops(Step& step, const Tiling& tiling) {
  if (step.rows == Extent::one) return;
  if (step.columns == Extent::one) {
    for_each_place(step, [](Place& place) { std::swap(place.row_stride, place.column_stride); });
    std::swap(step.rows, step.columns);
    return;
  }
  // A reduction of rows never passes: its target has one column, or it has no sources.
  bool is_flat = tiling.tile_columns == tiling.columns.size && step.source_count > 0;
  for_each_place(step, [&](const Place& place) {
    is_flat &= place.row_stride == place.column_stride * tiling.tile_columns;
  });
  if (!is_flat) return;
  step.rows = Extent::one;
  step.columns = Extent::area;
}

}  // namespace

void allocate_registers(const ElementwiseProblem& problem, const Tiling& tiling, Program& program) {
  const size_t first_output = kFirstOperandBase + problem.inputs.size();
  store_directly(program.body.empty() ? program.prologue : program.body, first_output);
  Allocator(tiling, program).run();
  for_each_step(program, [&](Step& step) { join_loops(step, tiling); });
}

}  // namespace penlight::kernels::elementwise
