// What every kernel does with a tile of sums once it has gone through the depth.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/microkernel.h"
#include "kernels/contraction/stages.h"

namespace hlite {

template <class V, int kRows, int kVectors>
HLITE_INLINE void clear_tile(V (&sums)[kRows][kVectors]) {
#pragma GCC unroll 32
  for (int at = 0; at < kRows * kVectors; ++at) sums[at / kVectors][at % kVectors] = V{};
}

// A line that another core has read or written takes longer to own than one from memory.
HLITE_INLINE void prefetch_to_write(const std::byte* place) {
#if defined(__AVX2__)
  asm("prefetchw %0" : : "m"(*place));
#else
  __builtin_prefetch(place, 1);
#endif
}

// Asks for what `finish_tile` will touch, here or `out_ahead` further on.
template <bool kHasStages, int kRows, int kVectors>
HLITE_INLINE void prefetch_tile(const TileRow& tiles, int64_t first_row, int64_t column_bytes) {
  if (tiles.is_out_cached) return;
  const auto for_each_line = [&](const std::byte* first,
                                 auto prefetch) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
      for (int at = 0; at < kVectors * kVectorBytes; at += kCacheLineBytes) {
        prefetch(first + tiles.out_ahead + column_bytes + tiles.out_rows[first_row + row] + at);
      }
    }
  };
  for_each_line(tiles.out, [](const std::byte* place) { prefetch_to_write(place); });
  if (kHasStages && tiles.stages && tiles.stages->residual) {
    for_each_line(tiles.stages->residual + tiles.stage_column_bytes,
                  [](const std::byte* place) { __builtin_prefetch(place); });
  }
}

// Adds what is in the output if `tiles` says so, applies its stages, and stores.
template <bool kHasStages, class V, int kRows, int kVectors>
HLITE_INLINE void finish_tile(const TileRow& tiles, int64_t first_row, int64_t column,
                              int64_t last_lanes, V (&sums)[kRows][kVectors]) {
  const int64_t column_bytes = column * sizeof(ElementOf<V>);
  std::byte* const first = tiles.out + column_bytes;
  const int64_t* const rows = tiles.out_rows + first_row;
  if (__builtin_expect(tiles.accumulate, false)) {
#pragma GCC unroll 32
    for (int at = 0; at < kRows * kVectors; ++at) {
      const int row = at / kVectors, vector = at % kVectors;
      sums[row][vector] += load_up_to<V>(first + rows[row] + vector * sizeof(V),
                                         vector == kVectors - 1 ? last_lanes : kLanesOf<V>);
    }
  }
  if constexpr (kHasStages) {
    const TilePlace place{first_row, tiles.stage_column_bytes + column_bytes, rows, last_lanes};
    store_after_stages(first, tiles.stages, place, sums);
  } else {
    store_tile(first, rows, last_lanes, sums);
  }
}

}  // namespace hlite
