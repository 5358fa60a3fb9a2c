// The choices that shape a matrix product: register tile, cache blocks, and whether to pack.
#pragma once

#include <cstdint>

#include "kernels/contraction/axes.h"
#include "kernels/contraction/blocking.h"
#include "kernels/contraction/method.h"
#include "kernels/contraction/pack.h"

namespace hlite {

// The register tile for an output that is so many vectors wide.
TileShape tile_for_many_rows(int64_t vectors);

// A panel is the columns of one tile. A block is some panels, for one block of depth.
struct TilePlan {
  explicit TilePlan(const Problem& problem);

  // Tasks go through the batches, within those the parts of the rows, and within those the blocks.
  TaskGrid cut(int threads) const;

  // Adapts the blocks to an rhs that has been packed whole.
  void note_packed_copy();

  int64_t panel_bytes(int64_t steps) const { return steps * tile.vectors * kVectorBytes; }

  Type type;
  int64_t width, lanes, batches, rows, columns, depth;
  Walk out_batch, lhs_batch, rhs_batch, out_rows, out_columns;
  StridedMatrix lhs, rhs;  // The "columns" of lhs are its rows.

  TileShape tile;
  int64_t panel_columns, panels, block_panels;
  DepthPlan depth_plan;
  bool reads_lines;
  bool packs_rhs;  // If not, only a last panel that ends inside a vector is packed.
  bool packs_lhs = false;
  bool scatters;  // The output's columns are not contiguous, so tiles go through scratch.
  bool prefetches_lhs, prefetches_rhs;
  double cycles;

 private:
  void choose_blocks(const Problem& problem);
  void choose_block_width(bool is_lhs_transposed);
  void estimate_cycles();

  bool reads_wide_rows = false;
  int64_t deepest_block = 0;
};

// Also tries counting the outer column axes as batches, if that leaves contiguous columns.
TilePlan best_tile_plan(const Problem& problem);

}  // namespace hlite
