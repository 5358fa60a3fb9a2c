// The innermost loops of a product with weights: a few rows times some panels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/weights/panels.h"
#include "simd/vec.h"

namespace hlite {

#if HLITE_VECTOR_BYTES == 16 && !defined(__aarch64__)
inline constexpr int kTallestTile = 2;
#else
inline constexpr int kTallestTile = 6;
#endif

// Up to this many rows, codes are widened in registers. More rows share a widened copy.
inline constexpr int kMostFusedRows = 2;

// The panels whose sums fit in registers beside that many rows. Memory is fastest when two or more
// are read at once.
constexpr int tile_panels(int64_t rows) {
  return kVectorBytes == 64 ? 4 : rows <= 2 && rows < kTallestTile ? 2 : 1;
}

// Strides count floats.
struct RowTile {
  const float* rows;
  int64_t row_stride;
  float* out;
  int64_t out_stride;
  int64_t columns;        // Of `out`, from here on. They may end inside the block's last panel.
  int64_t longest_chain;  // After so many terms, a sum goes to `out` and the next one starts.
  bool accumulate;        // Whether to add to `out`, rather than overwrite it.
};

using MultiplyLoop = void (*)(const RowTile& tile, const WeightBlock& block);

// For f32 weights that need no scaling, any number of panels, and up to kTallestTile rows.
void multiply_singles(int64_t rows, const RowTile& tile, const WeightBlock& block);

// For a multiple of tile_panels(rows). Null if there is no such loop.
MultiplyLoop fused_loop_for(CodeFormat format, Scaling scaling, int64_t rows);

}  // namespace hlite
