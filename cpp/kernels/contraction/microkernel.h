// The innermost loops of a matrix product.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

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
  int64_t interval;
};

// A few rows of lhs times the columns of rhs, one panel of columns after another.
//
// lhs is read an element at a time through two tables of offsets, so it may have any layout: the
// overlapping windows of a convolution are read where they lie. rhs is read in whole vectors, even
// where the columns end inside one. Offsets and strides count bytes.
struct TileRow {
  const std::byte* lhs;
  const int64_t *lhs_rows, *lhs_depth;
  int64_t depth;

  const std::byte* rhs;
  int64_t rhs_depth_stride, rhs_panel_stride;

  std::byte* out;  // Its columns are contiguous.
  const int64_t* out_rows;
  int64_t columns;  // Every panel but the last vector of the last is full.
  bool accumulate;

  Prefetches* prefetches;

  // Only where a vector fills a cache line may a panel's vectors lie apart. Zero if they do not.
  int64_t rhs_vector_stride;

  // For f32, what to apply to the sums, if anything, and where `out` lies in their rectangle.
  const TileStages* stages;
  int64_t stage_row, stage_column_bytes;
};

using Microkernel = void (*)(const TileRow&);

// At (vectors - 1) * kMostTileRows + rows - 1, for the tiles that kBlocking.tile_rows allows.
using Microkernels = std::array<Microkernel, kMostTileVectors * kMostTileRows>;

// Null for pairs, unless this processor has a fast instruction for them.
const Microkernels* microkernels_for(Type type, Words words);

}  // namespace hlite
