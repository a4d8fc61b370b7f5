#include "kernels/elementwise/interpreter.h"

#include "core/buffer.h"

namespace penlight::kernels::elementwise {
namespace {

std::vector<int64_t> element_sizes(const ElementwiseProblem& problem, const Tiling& tiling) {
  std::vector<int64_t> sizes;
  const auto add = [&](DType dtype) { sizes.push_back(static_cast<int64_t>(element_size(dtype))); };
  for (const auto& input : problem.inputs) add(input.dtype);
  for (const auto& output : problem.outputs) {
    const DType dtype = problem.instructions[output.instruction].dtype;
    add(tiling.chunks > 1 && output.reduction != Reduction::none ? computed_type(dtype) : dtype);
  }
  add(DType::uint8);  // the position
  return sizes;
}

std::array<ptrdiff_t, 2> whole_and_last(int64_t size, int64_t block) {
  return {static_cast<ptrdiff_t>(block), static_cast<ptrdiff_t>((size - 1) % block + 1)};
}

inline void run_steps(const Steps& steps, Bases bases, const std::array<ptrdiff_t, 4>& extents) {
  for (const Step& step : steps) {
    step.leaf(step, bases, extents[static_cast<size_t>(step.rows)],
              extents[static_cast<size_t>(step.columns)]);
  }
}

}  // namespace

Interpreter::Interpreter(const ElementwiseProblem& problem, const Tiling& tiling)
    : program_(compile(problem, tiling)),
      operand_count_(tiling.rows.strides.size()),
      table_bytes_(round_up((kFirstOperandBase + operand_count_) * sizeof(uintptr_t), kAlignment)),
      column_loop_(tiling.column_loop),
      tiles_per_group_(tiling.tiles_per_group),
      carries_totals_(tiling.reducing == Reducing::across_tiles),
      tile_rows_(whole_and_last(tiling.rows.size, tiling.tile_rows)),
      tile_columns_(whole_and_last(tiling.columns.size, tiling.tile_columns)),
      loop_sizes_(tiling.loops.size()),
      strides_(tiling.loops.size() * operand_count_),
      jumps_(strides_.size()) {
  const std::vector<int64_t> sizes = element_sizes(problem, tiling);
  for (size_t operand = 0; operand < operand_count_; ++operand) {
    int64_t travelled = 0;
    for (size_t loop = tiling.loops.size(); loop-- > 0;) {
      const int64_t stride = tiling.loops[loop].strides[operand] * sizes[operand];
      loop_sizes_[loop] = tiling.loops[loop].size;
      strides_[loop * operand_count_ + operand] = static_cast<uintptr_t>(stride);
      jumps_[loop * operand_count_ + operand] = static_cast<uintptr_t>(stride - travelled);
      travelled += stride * (loop_sizes_[loop] - 1);
    }
  }
  find_streams(tiling, sizes);
}

void Interpreter::find_streams(const Tiling& tiling, std::span<const int64_t> element_sizes) {
  // Less than this is probably in the core's own cache.
  constexpr int64_t kFewestElements = 32 * 1024;
  const int64_t area = tiling.tile_rows * tiling.tile_columns;
  if (area * tiling.groups * tiling.tiles_per_group < kFewestElements) return;
  for (size_t operand = 0; operand + 1 < operand_count_; ++operand) {
    const bool is_dense = tiling.rows.strides[operand] == tiling.tile_columns &&
                          (tiling.tile_columns == 1 || tiling.columns.strides[operand] == 1);
    if (is_dense) streams_.push_back({operand, static_cast<size_t>(area * element_sizes[operand])});
  }
}

/// Steps read their operands in turn, a tile at a time, which hardware prefetchers follow badly.
inline void Interpreter::prefetch(const uintptr_t* operands) const {
  constexpr size_t kAhead = 2;
  for (const auto [operand, tile_bytes] : streams_) {
    const uintptr_t first = operands[operand] + kAhead * tile_bytes;
    for (uintptr_t line = first; line < first + tile_bytes; line += kAlignment) {
      __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(*-no-int-to-ptr)
    }
  }
}

inline void Interpreter::seek(int64_t tile, Counters& counters, uintptr_t* operands) const {
  for (size_t loop = loop_sizes_.size(); loop-- > 0;) {
    counters[loop] = 0;
    if (tile == 0) continue;
    counters[loop] = tile % loop_sizes_[loop];
    tile /= loop_sizes_[loop];
    for (size_t i = 0; i < operand_count_; ++i) {
      operands[i] += static_cast<uintptr_t>(counters[loop]) * strides_[loop * operand_count_ + i];
    }
  }
}

/// Moves to the next tile, which must exist, and returns the loop that turned.
inline size_t Interpreter::advance(Counters& counters, uintptr_t* operands) const {
  size_t loop = loop_sizes_.size() - 1;
  for (; ++counters[loop] == loop_sizes_[loop]; --loop) counters[loop] = 0;
  const size_t count = operand_count_;
  const uintptr_t* jumps = &jumps_[loop * count];
  for (size_t i = 0; i < count; ++i) operands[i] += jumps[i];
  return loop;
}

inline Interpreter::Extents Interpreter::extents(const Counters& counters, bool last_rows) const {
  const bool last_columns = counters[column_loop_] + 1 == loop_sizes_[column_loop_];
  const ptrdiff_t rows = tile_rows_[last_rows ? 1 : 0];
  const ptrdiff_t columns = tile_columns_[last_columns ? 1 : 0];
  return {1, rows, columns, rows * columns};
}

void Interpreter::run(std::byte* scratch, int64_t begin, int64_t end) const noexcept {
  auto* const bases = reinterpret_cast<uintptr_t*>(scratch);
  bases[kRegisterBase] = reinterpret_cast<uintptr_t>(scratch + table_bytes_);
  bases[kConstantBase] = reinterpret_cast<uintptr_t>(program_.constants.data());
  operands(scratch)[operand_count_ - 1] = 0;
  Counters counters;
  seek(begin, counters, operands(scratch));

  const size_t row_loop = loop_sizes_.size() - 1;
  Extents whole = {};
  bool starts_plane = true;
  int64_t carried = 0;
  for (int64_t tile = begin;;) {
    if (starts_plane) {
      whole = extents(counters, false);
      if (carried == 0) run_steps(program_.start, bases, whole);
      run_steps(program_.prologue, bases, whole);
    }
    const bool ends_plane = counters[row_loop] + 1 == loop_sizes_[row_loop];
    prefetch(operands(scratch));
    run_steps(program_.body, bases, ends_plane ? extents(counters, true) : whole);
    const bool ends_task = ++tile == end;
    if (carries_totals_) {
      if (++carried == tiles_per_group_ || ends_task) {
        run_steps(program_.finish, bases, whole);
        carried = 0;
      } else if (carried % kTilesPerSpill == 0) {
        run_steps(program_.spill, bases, whole);
      }
    }
    if (ends_task) return;
    starts_plane = advance(counters, operands(scratch)) != row_loop;
  }
}

}  // namespace penlight::kernels::elementwise
