// Matrix products. A task multiplies some rows of lhs by one block of rhs. The block is packed into
// the L2 cache unless too few rows would use it. lhs is read where it lies, unless it is
// transposed.
#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

#include "kernels/contraction/epilogue.h"
#include "kernels/contraction/method.h"
#include "kernels/contraction/microkernel.h"
#include "kernels/contraction/strided_output.h"
#include "kernels/contraction/tile_plan.h"
#include "runtime/packed.h"

namespace hlite {
namespace {

constexpr int64_t kGroupRows = 72;  // Rows whose offsets are worked out together.
constexpr int64_t kMostPrefetches = kBlocking.packed_bytes / Prefetches::kBytes;
constexpr int64_t kLargestFreeCopyBytes = 1 << 20;
constexpr int64_t kMostRowsWorthACopy = 1024;
constexpr int64_t kLongRun = 256;  // In columns. A tail's instructions need so many to be cheap.

using Places = std::span<const std::byte*>;

class Tiles : public Method {
 public:
  Tiles(TilePlan plan, Words words);

  TaskGrid cut(int threads) const override { return plan_.cut(threads); }
  void run(const Operands& operands, TaskGrid grid, const Pass& pass,
           std::byte* scratch) const override;
  void fix_rhs(const std::byte* rhs) override;

 private:
  struct Block {
    int64_t batch;
    Range rows, columns, depth;
  };

  // Where a block of rhs is read from. Its last `spare_columns` may lie apart, as a packed panel.
  struct RhsPanels {
    const std::byte* first;
    int64_t depth_stride, panel_stride, vector_stride = 0;
    const std::byte* spare = nullptr;
    int64_t spare_columns = 0;
  };

  Block block_of(TaskGrid grid, int64_t task, Range depth) const;
  const std::byte* fixed_panel(const Block& block) const;
  RhsPanels prepare_rhs(const std::byte* rhs, const LineSource* lines, const Block& block,
                        std::byte* scratch) const;
  int64_t locate_rhs(const std::byte* rhs, const Block& block, const RhsPanels& panels,
                     const Block& next, const std::byte* scratch, Places places) const;
  void multiply_block(const Operands& operands, const Block& block, const RhsPanels& rhs,
                      const Pass& pass, const int64_t* lhs_depth, Prefetches next_rhs,
                      std::byte* scratch) const;
  const std::byte* prepare_lhs(const std::byte* lhs, Range depth, Range rows, int64_t* offsets,
                               std::byte* room) const;
  void multiply_group(TileRow tiles, const RhsPanels& rhs, int64_t rows) const;
  void run_tail(std::byte* out, const Block& block, const Pass& pass) const;

  bool has_long_runs(const Block& block) const {
    return block.columns.size() >= std::min(kLongRun, plan_.columns);
  }

  // Steps of the microkernel in that many rows of a block.
  int64_t steps_in(const Block& block, int64_t rows) const {
    return rows / plan_.tile.rows * ceil_div(block.columns.size(), plan_.panel_columns) *
           block.depth.size();
  }

  // Of a packed lhs, whose panels are one vector wide. They start in different sets of a cache.
  static int64_t lhs_panel_bytes(int64_t depth) {
    return depth * kVectorBytes + 3 * kCacheLineBytes;
  }

  TilePlan plan_;
  const Microkernels& microkernels_;
  int64_t sums_offset_, lhs_offset_;  // In scratch, which starts with the block of rhs.
  int64_t row_spacing_;               // Divides the distance of any two rows of the output.
  Packed fixed_rhs_;                  // For each batch, panels of the whole depth.
};

Tiles::Tiles(TilePlan plan, Words words)
    : plan_(std::move(plan)), microkernels_(*microkernels_for(plan_.type, words)) {
  cycles = plan_.cycles;
  finishes = !plan_.scatters && words == Words::single;
  row_spacing_ = plan_.out_rows.common_spacing();
  depth_plan = plan_.depth_plan;
  sums_offset_ = (plan_.packs_rhs ? plan_.block_panels : 1) * plan_.panel_bytes(depth_plan.block);
  lhs_offset_ =
      sums_offset_ + (plan_.scatters ? plan_.block_panels * plan_.panel_bytes(kGroupRows) : 0);
  scratch_bytes = lhs_offset_;
  if (plan_.packs_lhs) {
    scratch_bytes += ceil_div(kGroupRows, plan_.lanes) * lhs_panel_bytes(depth_plan.block);
  }
}

void Tiles::fix_rhs(const std::byte* rhs) {
  const int64_t matrix_bytes = plan_.panels * plan_.panel_bytes(plan_.depth);
  // A large copy must save a good part of each run, and not be larger than what it copies.
  const int64_t source_bytes = std::abs(plan_.rhs.columns().offset(plan_.columns - 1)) +
                               std::abs(plan_.rhs.depth().offset(plan_.depth - 1));
  const bool pays =
      plan_.packs_rhs && plan_.rows <= kMostRowsWorthACopy && matrix_bytes <= 2 * source_bytes;
  if (!pays && matrix_bytes > kLargestFreeCopyBytes / plan_.batches) return;

  fixed_rhs_ = pack_once(plan_.rhs, plan_.rhs_batch, plan_.width, plan_.panel_columns, rhs);
  plan_.note_packed_copy();
  depth_plan = plan_.depth_plan;
}

Tiles::Block Tiles::block_of(TaskGrid grid, int64_t task, Range depth) const {
  if (grid.count == plan_.batches) return {task, {0, plan_.rows}, {0, plan_.columns}, depth};
  const int64_t blocks = grid.column_blocks, parts = grid.count / plan_.batches / blocks;
  const Range panels = share_of(plan_.panels, blocks, task % blocks);
  return {task / blocks / parts,
          share_of(plan_.rows, parts, task / blocks % parts),
          {panels.begin * plan_.panel_columns,
           std::min(plan_.columns, panels.end * plan_.panel_columns)},
          depth};
}

void Tiles::run(const Operands& operands, TaskGrid grid, const Pass& pass,
                std::byte* scratch) const {
  int64_t lhs_depth[kDeepestPackedBlock];
  if (plan_.packs_lhs) {
    fill_progression(0, kVectorBytes, pass.depth.size(), lhs_depth);
  } else {
    plan_.lhs.depth().fill(pass.depth.begin, pass.depth.size(), lhs_depth);
  }
  Block awaiting_tail{};
  for (int64_t task = pass.tasks.begin; task < pass.tasks.end; ++task) {
    const Block block = block_of(grid, task, pass.depth);
    const RhsPanels rhs = prepare_rhs(operands.rhs, pass.lines, block, scratch);
    const bool is_last = task + 1 == pass.tasks.end;

    // Weights are seldom in any cache, so the next block is fetched while this one is multiplied.
    const std::byte* places[kMostPrefetches];
    Prefetches next_rhs{};
    if (plan_.prefetches_rhs) {
      const Block next = is_last ? block_of(grid, pass.next_task, pass.next_depth)
                                 : block_of(grid, task + 1, pass.depth);
      next_rhs = spread(places, locate_rhs(operands.rhs, block, rhs, next, scratch, places),
                        steps_in(block, block.rows.size()));
    }
    std::byte* const out = operands.out + plan_.out_batch.offset(block.batch);
    multiply_block({out, operands.lhs + plan_.lhs_batch.offset(block.batch), nullptr}, block, rhs,
                   pass, lhs_depth, next_rhs, scratch);
    if (pass.finisher == nullptr || !pass.finisher->has_tail()) continue;

    // Narrow blocks wait for their neighbours.
    if (awaiting_tail.columns.size() == 0) {
      awaiting_tail = block;
    } else {
      awaiting_tail.columns.end = block.columns.end;
    }
    if (is_last || block.columns.end == plan_.columns || has_long_runs(awaiting_tail)) {
      if (has_long_runs(block)) awaiting_tail.columns.end = block.columns.begin;
      if (awaiting_tail.columns.size() > 0) run_tail(out, awaiting_tail, pass);
      awaiting_tail = {};
    }
  }
}

void Tiles::run_tail(std::byte* out, const Block& block, const Pass& pass) const {
  int64_t offsets[kGroupRows];
  for (int64_t begin = block.rows.begin; begin < block.rows.end; begin += kGroupRows) {
    const std::span rows(offsets, std::min(kGroupRows, block.rows.end - begin));
    plan_.out_rows.fill(begin, std::ssize(rows), offsets);
    pass.finisher->run_tail(
        {out + block.columns.begin * plan_.width, block.columns.size(), rows, row_spacing_},
        pass.thread);
  }
}

const std::byte* Tiles::fixed_panel(const Block& block) const {
  const int64_t panel = block.batch * plan_.panels + block.columns.begin / plan_.panel_columns;
  return fixed_rhs_.get() + plan_.panel_bytes(panel * plan_.depth + block.depth.begin);
}

// The places of the block `next`, given those of `block`.
int64_t Tiles::locate_rhs(const std::byte* rhs, const Block& block, const RhsPanels& panels,
                          const Block& next, const std::byte* scratch, Places places) const {
  if (fixed_rhs_) {
    return locate_stretches(fixed_panel(next), ceil_div(next.columns.size(), plan_.panel_columns),
                            panels.panel_stride, plan_.panel_bytes(next.depth.size()), places);
  }
  if (!plan_.reads_lines) {
    return plan_.rhs.locate(rhs + plan_.rhs_batch.offset(next.batch), next.depth, next.columns,
                            Prefetches::kBytes, places);
  }
  if (panels.first == scratch || next.batch != block.batch) return 0;
  const int64_t stride = panels.vector_stride;
  const std::byte* first = panels.first +
                           (next.columns.begin - block.columns.begin) / kLineColumns * stride +
                           (next.depth.begin - block.depth.begin) * kCacheLineBytes;
  return locate_stretches(first, ceil_div(next.columns.size(), kLineColumns), stride,
                          next.depth.size() * kCacheLineBytes, places);
}

Tiles::RhsPanels Tiles::prepare_rhs(const std::byte* rhs, const LineSource* lines,
                                    const Block& block, std::byte* scratch) const {
  const auto& [batch, rows, columns, depth] = block;
  const int64_t packed_stride = plan_.panel_bytes(1);
  if (plan_.reads_lines) {
    const auto [first, stride] = lines->read(batch, depth, columns, scratch);
    return {first, kCacheLineBytes, plan_.panel_columns / kLineColumns * stride, stride};
  }
  if (fixed_rhs_) return {fixed_panel(block), packed_stride, plan_.panel_bytes(plan_.depth)};
  rhs += plan_.rhs_batch.offset(batch);
  const Panels target{scratch, plan_.panel_columns, plan_.panel_bytes(depth.size())};
  if (plan_.packs_rhs) {
    plan_.rhs.pack(target, rhs, depth, columns);
    return {scratch, packed_stride, target.panel_stride};
  }
  const int64_t stride = plan_.rhs.depth().run_stride();
  RhsPanels in_place{rhs + depth.begin * stride + columns.begin * plan_.width, stride,
                     packed_stride};
  if (columns.size() % plan_.lanes != 0) {  // Reading the last vector whole could leave the array.
    in_place.spare = scratch;
    in_place.spare_columns = columns.size() % plan_.panel_columns;
    plan_.rhs.pack(target, rhs, depth, {columns.end - in_place.spare_columns, columns.end});
  }
  return in_place;
}

// Gives where the rows are to be read, and fills in their offsets from there.
const std::byte* Tiles::prepare_lhs(const std::byte* lhs, Range depth, Range rows, int64_t* offsets,
                                    std::byte* room) const {
  if (!plan_.packs_lhs) {
    plan_.lhs.columns().fill(rows.begin, rows.size(), offsets);
    return lhs;
  }
  const int64_t stride = lhs_panel_bytes(depth.size());
  plan_.lhs.pack({room, plan_.lanes, stride}, lhs, depth, rows);
  for (int64_t row = 0; row < rows.size(); ++row) {
    const int64_t bytes = row * plan_.width;
    offsets[row] = bytes / kVectorBytes * stride + bytes % kVectorBytes;
  }
  return room;
}

void Tiles::multiply_block(const Operands& operands, const Block& block, const RhsPanels& rhs,
                           const Pass& pass, const int64_t* lhs_depth, Prefetches next_rhs,
                           std::byte* scratch) const {
  const auto& [batch, rows, columns, depth] = block;
  const Finisher* const finisher = pass.finisher;
  int64_t lhs_rows[kGroupRows], out_rows[kGroupRows];
  TileRow tiles{};
  tiles.lhs_rows = lhs_rows;
  tiles.lhs_depth = lhs_depth;
  tiles.depth = depth.size();
  tiles.is_unrollable = !plan_.packs_lhs && can_unroll(plan_.lhs.depth(), depth, plan_.width);
  tiles.out = plan_.scatters ? scratch + sums_offset_ : operands.out + columns.begin * plan_.width;
  tiles.out_rows = out_rows;
  tiles.is_out_cached = plan_.scatters;
  tiles.out_ahead = out_ahead_for(depth.size() * plan_.tile.rows * plan_.tile.vectors / 2,
                                  plan_.tile.rows, plan_.out_rows.run_stride());
  tiles.rhs = rhs.first;
  tiles.rhs_depth_stride = rhs.depth_stride;
  tiles.rhs_panel_stride = rhs.panel_stride;
  tiles.rhs_vector_stride = rhs.vector_stride;
  tiles.columns = columns.size() - rhs.spare_columns;
  tiles.accumulate = pass.accumulate && !plan_.scatters;

  const auto group_at = [&](int64_t begin) {
    // A last group of very few rows would make a poor tile, so the one before leaves it more.
    const int64_t left = rows.end - begin;
    const bool is_awkward = left > kGroupRows && left < kGroupRows + plan_.tile.rows;
    return Range{begin, begin + std::min(left, is_awkward ? kGroupRows / 2 : kGroupRows)};
  };
  for (Range group = group_at(rows.begin); group.size() > 0; group = group_at(group.end)) {
    tiles.lhs = prepare_lhs(operands.lhs, depth, group, lhs_rows, scratch + lhs_offset_);
    if (plan_.scatters) {
      for (int64_t row = 0; row < group.size(); ++row)
        out_rows[row] = row * columns.size() * plan_.width;
    } else {
      plan_.out_rows.fill(group.begin, group.size(), out_rows);
    }
    // The next rows of lhs come first, and then a share of the next block of rhs.
    const std::byte* places[2 * kDeepestPackedBlock];
    Prefetches next_lhs{};
    if (plan_.prefetches_lhs) {
      int64_t count = plan_.lhs.locate(operands.lhs, depth, group_at(group.end), Prefetches::kBytes,
                                       std::span(places, kDeepestPackedBlock));
      const int64_t share =
          ceil_div((next_rhs.end - next_rhs.next) * group.size(), rows.end - group.begin);
      for (int64_t at = 0; at < std::min(share, kDeepestPackedBlock); ++at)
        places[count++] = *next_rhs.next++;
      next_lhs = spread(places, count, steps_in(block, group.size()) * 3 / 4);
    }
    tiles.prefetches = plan_.prefetches_lhs ? &next_lhs : &next_rhs;
    const Finisher::Rows sums{tiles.out, columns.size(), std::span(out_rows, group.size()),
                              row_spacing_};
    finish_around<kGroupRows>(finisher, sums, [&](const TileStages* stages) {
      tiles.stages = stages;
      multiply_group(tiles, rhs, group.size());
    });
    if (finisher && has_long_runs(block)) finisher->run_tail(sums, pass.thread);
    if (plan_.scatters) {
      store_strided(plan_.type, operands.out, plan_.out_rows, plan_.out_columns,
                    {tiles.out, group, columns}, pass.accumulate);
    }
  }
}

void Tiles::multiply_group(TileRow tiles, const RhsPanels& rhs, int64_t rows) const {
  multiply_rows(microkernels_, tiles, rows, plan_.tile, plan_.width);
  if (rhs.spare_columns == 0) return;
  tiles.rhs = rhs.spare;
  tiles.rhs_depth_stride = plan_.panel_bytes(1);
  tiles.stage_column_bytes = tiles.columns * plan_.width;
  tiles.out += tiles.stage_column_bytes;
  tiles.columns = rhs.spare_columns;
  multiply_rows(microkernels_, tiles, rows, plan_.tile, plan_.width);
}

}  // namespace

std::unique_ptr<Method> plan_tiles(const Problem& problem) {
  return std::make_unique<Tiles>(best_tile_plan(problem), problem.words);
}

}  // namespace hlite
