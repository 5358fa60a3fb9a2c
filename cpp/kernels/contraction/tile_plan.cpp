#include "kernels/contraction/tile_plan.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "kernels/contraction/microkernel.h"
#include "kernels/contraction/strided_output.h"

namespace hlite {
namespace {

constexpr int64_t kLevelOneBytes = 32 << 10;
constexpr int64_t kLevelTwoBytes = 512 << 10;

constexpr int64_t kFewRows = 12;  // So few do not repay packing rhs.
constexpr int64_t kFewRowsIfCompact = 96;
constexpr int64_t kStreamedDepth = 16;  // Rows of an unpacked rhs that prefetchers can follow.
constexpr int64_t kStreamedBytes = 16 << 10;  // Of sums that are updated after each such block.
constexpr int64_t kTransposedDepth = 256;     // Each step touches another cache line of lhs.
constexpr int64_t kAliasingStride = 256, kPanelsWorthPackingLhs = 3;
constexpr int64_t kWideRowBytes = 1024, kWideRowsAtOnce = 256;
constexpr int64_t kDeepestLines = 512;
constexpr int64_t kLeastSlice = 256;
constexpr int64_t kLongSum = 2048;  // Threads gain more by cutting it than by cutting few rows.
constexpr int64_t kShortestPart = 128, kTallestPart = 512;  // In rows.

// The cycles of one step in depth, on a core with two multipliers and two loads a cycle.
double step_cycles(int64_t rows, int64_t vectors) {
  return std::max({0.5 * rows * vectors, 0.5 * (rows + vectors) + 1, 4.0}) + 0.1 * vectors;
}

// The same, for all of a matrix.
double step_cycles(TileShape tile, int64_t rows, int64_t vectors) {
  const auto across = [&](int64_t height) {
    const int64_t rest = vectors % tile.vectors;
    return vectors / tile.vectors * step_cycles(height, tile.vectors) +
           (rest > 0 ? step_cycles(height, rest) : 0);
  };
  const int64_t tiles = ceil_div(rows, tile.rows), taller = rows % tiles;
  return (tiles - taller) * across(rows / tiles) + taller * across(rows / tiles + 1);
}

TileShape choose_tile(int64_t rows, int64_t vectors, RhsForm form) {
  if (constexpr int kVectors = kCacheLineBytes / kVectorBytes;
      form == RhsForm::lines && kVectors > 1) {
    return {kBlocking.tile_rows[kVectors - 1], kVectors};
  }
  // Plans for all numbers of rows but the smallest can then share one packed copy.
  if (rows > kFewRows) rows = kTallestPart;
  TileShape best{kBlocking.tile_rows[0], 1};
  for (int64_t wide = 2; wide <= std::min<int64_t>(vectors, kMostTileVectors); ++wide) {
    const TileShape tile{kBlocking.tile_rows[wide - 1], wide};
    // At equal cost a wider tile is better: it has fewer rows to follow.
    if (step_cycles(tile, rows, vectors) <= 1.01 * step_cycles(best, rows, vectors)) best = tile;
  }
  return best;
}

bool is_contiguous(const Walk& walk, int64_t width) {
  return walk.size() == 1 || (walk.is_one_run() && walk.run_stride() == width);
}

}  // namespace

TileShape tile_for_many_rows(int64_t vectors) {
  return choose_tile(kTallestPart, vectors, RhsForm::strided);
}

TilePlan::TilePlan(const Problem& problem)
    : type(problem.type),
      width(problem.width()),
      lanes(kVectorBytes / width),
      batches(index_count(problem.batch)),
      rows(index_count(problem.rows)),
      columns(index_count(problem.columns)),
      depth(index_count(problem.depth)),
      out_batch(problem.batch, kOut),
      lhs_batch(problem.batch, kLhs),
      rhs_batch(problem.batch, kRhs),
      out_columns(problem.columns, kOut),
      tile(choose_tile(rows, ceil_div(columns, lanes), problem.rhs_form)),
      panel_columns(tile.vectors * lanes),
      panels(ceil_div(columns, panel_columns)),
      reads_lines(problem.rhs_form == RhsForm::lines) {
  const ContractionAxes row_axes = in_memory_order(problem.rows, kLhs),
                        depth_axes = in_memory_order(problem.depth, kRhs);
  out_rows = Walk(row_axes, kOut);
  lhs = StridedMatrix(width, Walk(depth_axes, kLhs), Walk(row_axes, kLhs));
  rhs = StridedMatrix(width, Walk(depth_axes, kRhs), Walk(problem.columns, kRhs));
  choose_blocks(problem);
  estimate_cycles();
}

void TilePlan::choose_blocks(const Problem& problem) {
  scatters = !is_contiguous(out_columns, width);

  const int64_t rhs_stride = std::abs(rhs.depth().run_stride()),
                rhs_bytes = depth * columns * width;
  const bool is_readable = is_contiguous(rhs.columns(), width) && rhs.depth().is_one_run();
  const bool is_compact = depth * rhs_stride <= kLevelOneBytes || rhs_stride <= panel_bytes(1);
  packs_rhs = reads_lines || !is_readable || rows > (is_compact ? kFewRowsIfCompact : kFewRows);
  prefetches_rhs = packs_rhs && batches * rhs_bytes > kLevelTwoBytes / 2;

  // A large rhs that few rows use is read in its own order, a few whole rows at a time.
  if (!packs_rhs && rhs_bytes > kLevelTwoBytes && panels > 1 && !scatters) {
    block_panels = std::min(panels, kStreamedBytes / panel_bytes(std::min<int64_t>(rows, 4)));
    depth_plan = DepthPlan(problem, kStreamedDepth, 4 * kStreamedDepth,
                           batches * ceil_div(panels, block_panels));
    prefetches_lhs = false;
    return;
  }

  const int64_t lhs_stride = std::abs(lhs.depth().run_stride());
  const bool is_lhs_transposed =
      lhs.columns().run_stride() == width && lhs_stride >= kCacheLineBytes;
  prefetches_lhs =
      is_lhs_transposed && lhs_stride > Prefetches::kBytes && depth * lhs_stride > kLevelTwoBytes;
  // Memory gives long runs sooner than short ones, and few rows a page apart fit in a cache.
  reads_wide_rows = prefetches_rhs && !reads_lines && rhs.columns().run_stride() == width &&
                    rhs_stride >= kWideRowBytes && rows <= kShortestPart;
  // The sums of many rows leave the L2 cache between one block of depth and the next.
  const int64_t usual = kBlocking.depth_bytes / width * (rows >= kTallestPart ? 2 : 1);
  deepest_block = is_lhs_transposed ? kTransposedDepth
                  : reads_lines     ? kDeepestLines
                                    : std::min(usual, kDeepestPackedBlock);
  const int64_t deepest = reads_wide_rows ? kWideRowsAtOnce : deepest_block;
  const int64_t parts = ceil_div(rows, depth < kLongSum ? kFewRowsIfCompact / 2 : kTallestPart / 2);
  depth_plan = DepthPlan(problem, deepest, kLeastSlice, batches * panels * parts);

  choose_block_width(is_lhs_transposed);
  // Its steps would fall into a few sets of the L1 cache, and come from afar for each panel.
  packs_lhs = is_lhs_transposed && !reads_wide_rows && lhs_stride >= kAliasingStride &&
              block_panels >= kPanelsWorthPackingLhs;
}

void TilePlan::choose_block_width(bool is_lhs_transposed) {
  // While lhs stays in the L2 cache, narrow blocks cost nothing, and the first arrives sooner.
  const bool is_lhs_cached =
      !is_lhs_transposed &&
      std::min(rows, kTallestPart) * depth_plan.block * width <= kLevelTwoBytes;
  const int64_t block_bytes = kBlocking.packed_bytes / (is_lhs_cached ? 2 : 1);
  block_panels = std::clamp<int64_t>(block_bytes / panel_bytes(depth_plan.block), 1, panels);
  if (scatters) block_panels = std::min(block_panels, kLongestStridedSide / panel_columns);
}

void TilePlan::note_packed_copy() {
  if (std::exchange(reads_wide_rows, false) && depth_plan.slices == 1) {
    depth_plan.blocks_per_slice = ceil_div(depth, deepest_block);
    depth_plan.block =
        std::min(depth, round_up(ceil_div(depth, depth_plan.blocks_per_slice), kUnrolledSteps));
    choose_block_width(false);
  }
  prefetches_rhs = batches * panels > block_panels;
}

void TilePlan::estimate_cycles() {
  const int64_t vectors = ceil_div(columns, lanes);
  const double packed = packs_rhs ? vectors : columns % lanes != 0;
  const double step = step_cycles(tile, rows, vectors) + 1 + packed * rhs.packing_cycles();
  const double row =
      2 + vectors + (scatters ? columns * scatter_cycles(type, out_rows, out_columns) : 0);
  const double block = 150 + 30.0 * ceil_div(rows, tile.rows) + rows * row;
  cycles = batches * (depth * step + ceil_div(depth, depth_plan.block) * block);
}

TaskGrid TilePlan::cut(int threads) const {
  int64_t blocks = ceil_div(panels, block_panels), parts = ceil_div(rows, kTallestPart);
  // Each part of the rows packs rhs again, so there are few if the blocks alone occupy the team.
  if (packs_rhs && !reads_lines && rows > kTallestPart && blocks >= 8 * threads) {
    blocks = std::min(panels, round_up(blocks, threads));
    return {batches * ceil_div(rows, 2 * kTallestPart) * blocks, blocks};
  }
  const int64_t matrices = depth_plan.slices * batches;
  const auto is_uneven = [&](int64_t jobs) { return jobs % threads != 0 && jobs < 8 * threads; };
  if (threads > 1 && is_uneven(matrices * parts)) {
    // Threads that split the rows find them in the caches that the steps around this one use. But
    // each of them packs all of rhs.
    const int64_t more_blocks = round_up(blocks, threads);
    const bool splits_rows = rows >= threads * std::min(kShortestPart, depth);
    if (!splits_rows && (panels % threads == 0 || panels >= 4 * more_blocks)) blocks = more_blocks;
    while (is_uneven(matrices * parts * (splits_rows ? 1 : blocks)) &&
           (parts + 1) * tile.rows <= rows)
      ++parts;
  }
  return {batches * parts * blocks, blocks};
}

TilePlan best_tile_plan(const Problem& problem) {
  TilePlan whole(problem);
  if (whole.reads_lines || !whole.scatters || whole.out_columns.run_stride() != whole.width)
    return whole;
  Problem batched = problem;
  while (index_count(batched.columns) > whole.out_columns.run_length()) {
    batched.batch.push_back(batched.columns.front());
    batched.columns.erase(batched.columns.begin());
  }
  TilePlan by_runs(batched);
  return by_runs.cycles < whole.cycles ? by_runs : whole;
}

}  // namespace hlite
