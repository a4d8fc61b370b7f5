// Walks the tiles of a task, and runs a program's steps on each.
#pragma once

#include <array>
#include <vector>

#include "kernels/elementwise/program.h"

namespace penlight::kernels::elementwise {

class Interpreter {
 public:
  Interpreter(const ElementwiseProblem& problem, const Tiling& tiling);

  /// The scratch memory of one worker; a multiple of 64 bytes.
  size_t scratch_bytes() const { return table_bytes_ + program_.register_bytes; }

  /// Where in `scratch` the caller of `run` puts the address of each operand's first element.
  static uintptr_t* operands(std::byte* scratch) {
    return reinterpret_cast<uintptr_t*>(scratch) + kFirstOperandBase;
  }

  /// Runs the tiles [begin, end), which are whole groups or part of one.
  void run(std::byte* scratch, int64_t begin, int64_t end) const noexcept;

 private:
  /// Indexed by `Extent`.
  using Extents = std::array<ptrdiff_t, 4>;
  /// One for each loop: the outer axes, and the blocks of rows and of columns.
  using Counters = int64_t[kMaxRank + 2];

  /// An operand whose tiles follow each other in memory.
  struct Stream {
    size_t operand = 0;
    size_t tile_bytes = 0;
  };

  void find_streams(const Tiling& tiling, std::span<const int64_t> element_sizes);
  void prefetch(const uintptr_t* operands) const;
  void seek(int64_t tile, Counters& counters, uintptr_t* operands) const;
  size_t advance(Counters& counters, uintptr_t* operands) const;
  Extents extents(const Counters& counters, bool last_rows) const;

  Program program_;
  size_t operand_count_;
  size_t table_bytes_;
  size_t column_loop_;
  int64_t tiles_per_group_;
  bool carries_totals_;
  /// The size of a tile, then of the last one along that axis.
  std::array<ptrdiff_t, 2> tile_rows_;
  std::array<ptrdiff_t, 2> tile_columns_;
  std::vector<int64_t> loop_sizes_;
  /// [loop, operand]: the bytes of one turn of a loop; and the same, less the turns of the loops
  /// within it, which start again. Negative numbers wrap.
  std::vector<uintptr_t> strides_;
  std::vector<uintptr_t> jumps_;
  std::vector<Stream> streams_;
};

}  // namespace penlight::kernels::elementwise
