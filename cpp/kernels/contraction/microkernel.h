// The innermost loops of a matrix product.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/contraction/blocking.h"
#include "kernels/contraction/method.h"
#include "runtime/view.h"

namespace hlite {

struct TileStages;

// Memory to ask for while multiplying: kBytes at one more place after every `interval` steps.
struct Prefetches {
  static constexpr int64_t kBytes = 256;

  const std::byte* const* next;
  const std::byte* const* end;
  int64_t interval;  // A multiple of kUnrolledSteps.
};

// Lists places that cover `count` stretches of memory, as far as there is room. Gives their number.
int64_t locate_stretches(const std::byte* first, int64_t count, int64_t stride, int64_t bytes,
                         std::span<const std::byte*> places);

// Spreads `count` places evenly over the first part of that many steps.
Prefetches spread(const std::byte* const* places, int64_t count, int64_t steps);

// A value for TileRow::out_ahead, where tiles take so many cycles, and rows lie `row_bytes` apart.
inline int64_t out_ahead_for(int64_t tile_cycles, int64_t tile_rows, int64_t row_bytes) {
  return tile_cycles < 1000 ? tile_rows * row_bytes : 0;
}

inline constexpr int kUnrolledSteps = 2;  // With more, compilers run out of registers.

// Whether these steps in depth come in runs of kUnrolledSteps neighbours.
bool can_unroll(const Walk& walk, Range steps, int64_t width);

// Rows of lhs times the columns of rhs. Each tile of rows meets one panel of columns after another.
//
// lhs is read an element at a time through two tables of offsets, so it may have any layout: the
// overlapping windows of a convolution are read where they lie. rhs is read in whole vectors, even
// where the columns end inside one. Offsets and strides count bytes.
struct TileRow {
  const std::byte* lhs;
  const int64_t *lhs_rows, *lhs_depth;
  int64_t depth;
  bool is_unrollable;  // As `can_unroll` says. It may always be false.

  const std::byte* rhs;
  int64_t rhs_depth_stride, rhs_panel_stride;

  std::byte* out;  // Its columns are contiguous.
  const int64_t* out_rows;
  int64_t columns;  // Every panel but the last vector of the last is full.
  bool accumulate;

  Prefetches* prefetches;

  // Only where a vector fills a cache line may a panel's vectors lie apart. Zero if they do not.
  int64_t rhs_vector_stride;

  // Unless it is cached, each tile asks for its part of `out`, or for one that many bytes later.
  bool is_out_cached;
  int64_t out_ahead;

  // For f32, what to apply to the sums, if anything, and where `out` lies in their rectangle.
  const TileStages* stages;
  int64_t stage_column_bytes;
};

// The rows are a whole number of its tiles, and at least one.
using Microkernel = void (*)(const TileRow&, Range rows);

// At (vectors - 1) * kMostTileRows + rows - 1, for the tiles that kBlocking.tile_rows allows. Some
// have an unrolled form too, for an lhs with runs and a packed rhs. It gives the same bits.
struct Microkernels {
  std::array<Microkernel, kMostTileVectors * kMostTileRows> plain, unrolled;
};

// Null for pairs and quads, unless this processor has a fast instruction for them.
const Microkernels* microkernels_for(Type type, Words words);

// Covers that many rows, and any number of columns, with tiles of at most that shape.
void multiply_rows(const Microkernels& microkernels, const TileRow& tiles, int64_t rows,
                   TileShape tile, int64_t element_bytes);

}  // namespace hlite
