// The loops around the micro-kernels: units, depth blocks, parts, strips of rows, panels.
#include "kernels/gemm.h"

#include <algorithm>
#include <utility>

#include "core/buffer.h"
#include "core/shape.h"
#include "kernels/gemm_schedule.h"
#include "kernels/gemm_tiles.h"

namespace penlight::kernels {
namespace {

/// A strip of `a` meets every panel of a block before the next strip is read.
constexpr int kStripTiles = 8;
constexpr int kMaxStripRows = (kStripTiles + 1) * kMaxTileRows;
/// The elements of `c` in one task of adding up the shares of the depth.
constexpr int64_t kSumTask = 8192;

using Position = std::array<int64_t, 3>;

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

Interval share_of(int64_t count, int64_t share, int64_t shares) {
  if (shares == 1) return {0, count};
  return {count * share / shares, count * (share + 1) / shares};
}

/// Removes the lowest digit, in base `count`, from `index` and returns it.
int64_t take_digit(int64_t& index, int64_t count) {
  if (count == 1) return 0;
  if (index < count) return std::exchange(index, 0);
  const int64_t digit = index % count;
  index /= count;
  return digit;
}

TileLoop make_loop(int64_t count, int64_t a_step, int64_t b_step) {
  return {static_cast<ptrdiff_t>(count), static_cast<ptrdiff_t>(a_step),
          static_cast<ptrdiff_t>(b_step)};
}

/// Makes the innermost loop as long as it can be, by taking in the loops that continue it.
void merge_loops(TileLoop (&loops)[3]) {
  auto& [outer, middle, inner] = loops;
  for (int pass = 0; pass < 2; ++pass) {
    if (inner.count == 1) {
      inner = middle;
    } else if (middle.count == 1 || (middle.a_step == inner.count * inner.a_step &&
                                     middle.b_step == inner.count * inner.b_step)) {
      inner.count *= middle.count;
    } else {
      return;
    }
    middle = std::exchange(outer, {});
  }
}

/// Walks the rows of a part and lists where they start.
class RowCursor {
 public:
  RowCursor(const Gemm::Part& part, int64_t row) : axes_(part.rows) {
    for (size_t axis = 3; axis-- > 0;) position_[axis] = take_digit(row, axes_[axis].count);
  }

  void list(int count, ptrdiff_t* a_rows, ptrdiff_t* c_rows) {
    const auto& [outer, middle, inner] = axes_;
    auto& [i, j, k] = position_;
    for (int row = 0; row < count;) {
      int64_t a = i * outer.a_step + j * middle.a_step + k * inner.a_step;
      int64_t c = i * outer.c_step + j * middle.c_step + k * inner.c_step;
      const auto run = static_cast<int>(std::min<int64_t>(count - row, inner.count - k));
      for (const int end = row + run; row < end; ++row, a += inner.a_step, c += inner.c_step) {
        a_rows[row] = static_cast<ptrdiff_t>(a);
        c_rows[row] = static_cast<ptrdiff_t>(c);
      }
      if (k += run; k < inner.count) break;
      k = 0;
      if (++j < middle.count) continue;
      j = 0;
      ++i;
    }
  }

 private:
  std::array<Gemm::RowAxis, 3> axes_;
  Position position_ = {};
};

/// A box of depth by a range of columns of `b`, where it lies or in packed form.
struct Block {
  std::array<Interval, 3> depth;
  int64_t columns = 0;
  const float* data = nullptr;
  Position steps = {};
  int64_t panel_step = 0;
};

/// The start of each thread's scratch memory; the packed block follows.
struct alignas(kAlignment) Workspace {
  /// What is packed, so that the next unit need not pack it again.
  const float* source = nullptr;
  int64_t index = 0;

  float* panels() { return reinterpret_cast<float*>(this + 1); }
};

/// Narrows a part's terms to those in the block. Returns false if there are none.
bool select_terms(const Gemm::Part& part, const Block& block, Tiles& tiles) {
  int64_t a_offset = part.a_offset;
  int64_t b_offset = 0;
  for (size_t axis = 0; axis < 3; ++axis) {
    const Gemm::TermAxis& terms = part.terms[axis];
    const auto terms_before = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(position - terms.first, 0);
      return std::min(terms.step == 1 ? distance : ceil_div(distance, terms.step), terms.count);
    };
    const Interval range = block.depth[axis];
    const Interval chosen = {terms_before(range.begin), terms_before(range.end)};
    if (chosen.size() == 0) {
      tiles.depth[0].count = 0;
      return false;
    }
    a_offset += chosen.begin * terms.a_step;
    b_offset += (terms.first + chosen.begin * terms.step - range.begin) * block.steps[axis];
    tiles.depth[axis] = make_loop(chosen.size(), terms.a_step, terms.step * block.steps[axis]);
  }
  merge_loops(tiles.depth);
  tiles.a += a_offset;
  tiles.b += b_offset;
  return true;
}

/// Covers `rows` rows with the fewest tiles, of nearly equal height: a low tile is slow.
void run_tiles(const TileFamily& family, Tiles tiles, int rows) {
  const int count = (rows + family.rows - 1) / family.rows;
  const int height = (rows + count - 1) / count;
  const int lower = count * height - rows;
  tiles.count = count - lower;
  family.of_height[height - 1](tiles);
  if (lower == 0) return;
  const int done = tiles.count * height;
  tiles.a_rows += done;
  tiles.c_rows += done;
  tiles.count = lower;
  family.of_height[height - 2](tiles);
}

class GemmKernel final : public Kernel {
 public:
  GemmKernel(Gemm gemm, int threads)
      : gemm_(std::move(gemm)),
        table_(gemm_table()),
        schedule_(schedule_gemm(gemm_, table_, threads)),
        workers_(schedule_.tasks == 1 ? 1 : threads),
        whole_panel_(family_for(schedule_.panel_columns)),
        last_panel_(family_for((gemm_.columns - 1) % schedule_.panel_columns + 1)) {}

  size_t scratch_bytes() const override {
    const auto partial_sums = static_cast<size_t>((schedule_.depth_shares - 1) * gemm_.c_size);
    return workspace_bytes() * static_cast<size_t>(workers_) + partial_sums * sizeof(float);
  }

  void run(const Call& call) const noexcept override {
    if (schedule_.packs_b) {
      for (int worker = 0; worker < workers_; ++worker) *workspace(call, worker) = {};
    }
    const auto run_task = [&](int64_t task, int worker) {
      const Interval units = share_of(schedule_.units(), task, schedule_.tasks);
      for (int64_t unit = units.begin; unit < units.end; ++unit) run_unit(call, unit, worker);
    };
    if (schedule_.tasks == 1) {
      run_task(0, 0);
    } else {
      call.pool.for_each(schedule_.tasks, run_task);
    }
    if (schedule_.depth_shares > 1) add_partial_sums(call);
  }

 private:
  const TileFamily& family_for(int64_t columns) const {
    return gemm_.depthwise ? depthwise_tiles() : table_.families[(columns - 1) / table_.lanes];
  }

  size_t workspace_bytes() const {
    if (!schedule_.packs_b) return 0;
    const int64_t bytes =
        schedule_.block_terms() * schedule_.block_columns * int64_t{sizeof(float)};
    return sizeof(Workspace) + static_cast<size_t>(round_up(bytes, kAlignment));
  }

  Workspace* workspace(const Call& call, int worker) const {
    return reinterpret_cast<Workspace*>(call.scratch +
                                        workspace_bytes() * static_cast<size_t>(worker));
  }

  /// Where one share of the depth is summed.
  float* sums(const Call& call, int64_t share) const {
    if (share == 0) return static_cast<float*>(call.operands[2]);
    return reinterpret_cast<float*>(workspace(call, workers_)) + (share - 1) * gemm_.c_size;
  }

  void add_partial_sums(const Call& call) const {
    call.pool.for_each(ceil_div(gemm_.c_size, kSumTask), [&](int64_t task, int /*worker*/) {
      const int64_t end = std::min(gemm_.c_size, (task + 1) * kSumTask);
      float* total = sums(call, 0);
      for (int64_t share = 1; share < schedule_.depth_shares; ++share) {
        const float* partial = sums(call, share);
        for (int64_t i = task * kSumTask; i < end; ++i) total[i] += partial[i];
      }
    });
  }

  void run_unit(const Call& call, int64_t unit, int worker) const {
    const int64_t row_share = take_digit(unit, schedule_.row_shares);
    const int64_t column_block = take_digit(unit, schedule_.column_blocks);
    const int64_t depth_share = take_digit(unit, schedule_.depth_shares);
    const int64_t column = column_block * schedule_.block_columns;

    const float* a = static_cast<const float*>(call.operands[0]) + (gemm_.depthwise ? column : 0);
    const float* b = static_cast<const float*>(call.operands[1]) + column * gemm_.b_column_step;
    float* c = sums(call, depth_share) + column;
    for (auto axis = gemm_.batch.rbegin(); axis != gemm_.batch.rend(); ++axis) {
      const int64_t position = take_digit(unit, axis->count);
      a += position * axis->a_step;
      b += position * axis->b_step;
      c += position * axis->c_step;
    }

    const Interval blocks = share_of(schedule_.depth_blocks, depth_share, schedule_.depth_shares);
    for (int64_t index = blocks.begin; index < blocks.end; ++index) {
      Block block = locate_block(b, index, column);
      if (schedule_.packs_b) {
        pack(block, index * schedule_.column_blocks + column_block, *workspace(call, worker));
      }
      for (const Gemm::Part& part : gemm_.parts) {
        Tiles tiles = {.a = a, .b = block.data, .c = c + part.c_offset};
        tiles.accumulates = part.accumulates || index != blocks.begin;
        if (select_terms(part, block, tiles) || !tiles.accumulates) {
          run_part(part, row_share, block, tiles);
        }
      }
    }
  }

  Block locate_block(const float* b, int64_t index, int64_t column) const {
    Block block = {.columns = std::min(schedule_.block_columns, gemm_.columns - column),
                   .data = b,
                   .panel_step = schedule_.panel_columns};
    for (size_t axis = 3; axis-- > 0;) {
      const auto [count, step] = gemm_.depth[axis];
      const int64_t size = schedule_.block_depth[axis];
      const int64_t begin = size == count ? 0 : size * take_digit(index, ceil_div(count, size));
      block.depth[axis] = {begin, std::min(begin + size, count)};
      block.steps[axis] = step;
      block.data += begin * step;
    }
    return block;
  }

  /// Moves the block into the workspace. `index` tells the blocks of one product apart.
  void pack(Block& block, int64_t index, Workspace& workspace) const {
    TileLoop loops[3];
    block.panel_step = schedule_.panel_columns;
    for (size_t axis = 3; axis-- > 0;) {
      loops[axis] = make_loop(block.depth[axis].size(), block.steps[axis], block.panel_step);
      block.steps[axis] = block.panel_step;
      block.panel_step *= block.depth[axis].size();
    }
    const float* source = std::exchange(block.data, workspace.panels());
    if (workspace.source == source && workspace.index == index) return;
    workspace = {source, index};

    if (loops[2].count > 1 || gemm_.b_column_step == 1) merge_loops(loops);
    const auto& [outer, middle, inner] = loops;
    for (ptrdiff_t i = 0; i < outer.count; ++i) {
      for (ptrdiff_t j = 0; j < middle.count; ++j) {
        table_.pack({.source = source + i * outer.a_step + j * middle.a_step,
                     .rows = inner.count,
                     .columns = static_cast<ptrdiff_t>(block.columns),
                     .row_step = inner.a_step,
                     .column_step = static_cast<ptrdiff_t>(gemm_.b_column_step),
                     .target = workspace.panels() + i * outer.b_step + j * middle.b_step,
                     .width = static_cast<ptrdiff_t>(schedule_.panel_columns),
                     .panel_step = static_cast<ptrdiff_t>(block.panel_step)});
      }
    }
  }

  /// The rows of a part that belong to a share: a whole number of tiles.
  Interval rows_of(const Gemm::Part& part, int64_t share) const {
    const int64_t count = part.row_count();
    if (schedule_.row_shares == 1) return {0, count};
    const int height = whole_panel_.rows;
    const Interval tiles = share_of(ceil_div(count, height), share, schedule_.row_shares);
    return {tiles.begin * height, std::min(tiles.end * height, count)};
  }

  void run_part(const Gemm::Part& part, int64_t row_share, const Block& block, Tiles tiles) const {
    ptrdiff_t a_rows[kMaxStripRows];
    ptrdiff_t c_rows[kMaxStripRows];
    tiles.a_rows = a_rows;
    tiles.c_rows = c_rows;
    const Interval rows = rows_of(part, row_share);
    const int strip = kStripTiles * whole_panel_.rows;
    RowCursor cursor(part, rows.begin);
    for (int64_t left = rows.size(); left > 0;) {
      const int count = left <= strip + whole_panel_.rows ? static_cast<int>(left) : strip;
      cursor.list(count, a_rows, c_rows);
      run_strip(block, tiles, count);
      left -= count;
    }
  }

  void run_strip(const Block& block, Tiles tiles, int rows) const {
    const int64_t width = schedule_.panel_columns;
    for (int64_t left = block.columns;; left -= width) {
      tiles.columns = static_cast<int>(std::min(left, width));
      run_tiles(left < width ? last_panel_ : whole_panel_, tiles, rows);
      if (left <= width) return;
      tiles.b += block.panel_step;
      tiles.c += width;
    }
  }

  Gemm gemm_;
  const GemmTable& table_;
  GemmSchedule schedule_;
  int workers_;
  const TileFamily& whole_panel_;
  const TileFamily& last_panel_;
};

}  // namespace

KernelPointer make_gemm(Gemm gemm, int threads) {
  return std::make_unique<GemmKernel>(std::move(gemm), threads);
}

}  // namespace penlight::kernels
