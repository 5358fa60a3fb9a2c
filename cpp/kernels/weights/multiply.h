// The innermost loops of a product with weights: a few rows times some panels.
#pragma once

#include <array>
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

// Loops on integer codes scale each group's sum, and not each weight. That overflows nowhere, just
// as the plain way would not, if the rows and the factors are moderate. They return false if a
// factor was not, and then `out` is of no use.
using MultiplyLoop = bool (*)(const RowTile& tile, const WeightBlock& block);

bool are_moderate(const float* rows, int64_t count);

// For f32 weights that need no scaling, any number of panels, and up to kTallestTile rows.
void multiply_singles(int64_t rows, const RowTile& tile, const WeightBlock& block);

// Loops that widen codes in registers, for a multiple of tile_panels(1) panels.
struct FusedLoops {
  int64_t tallest = 0;
  bool scales_sums = false;
  std::array<MultiplyLoop, 4> by_rows{};
};

// The tallest has no rows if there are none. Integer codes always need scales.
FusedLoops fused_loops_for(CodeFormat format, Scaling scaling);

}  // namespace hlite
