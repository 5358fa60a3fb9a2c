// Register tiles and cache blocks for the instruction set being compiled for.
#pragma once

#include <array>
#include <cstdint>

#include "simd/vec.h"

namespace hlite {

inline constexpr int64_t kCacheLineBytes = 64;
inline constexpr int kMostTileRows = 8;
inline constexpr int kMostTileVectors = 4;

struct TileShape {
  int64_t rows, vectors;
};

struct Blocking {
  // The rows that fit in registers beside 1, 2, 3 and 4 vectors of columns.
  std::array<int, kMostTileVectors> tile_rows;
  // The deepest block, in bytes of one row of lhs. A tile's rows stay in the L1 cache.
  int64_t depth_bytes;
  // The size of a packed block of rhs, which stays in the L2 cache.
  int64_t packed_bytes;
};

#if defined(__aarch64__)
inline constexpr Blocking kBlocking{{8, 8, 8, 6}, 2048, 256 << 10};
#elif HLITE_VECTOR_BYTES == 64
inline constexpr Blocking kBlocking{{8, 8, 8, 6}, 4096, 384 << 10};
#elif HLITE_VECTOR_BYTES == 32
inline constexpr Blocking kBlocking{{8, 6, 4, 2}, 2048, 192 << 10};
#else
inline constexpr Blocking kBlocking{{8, 5, 3, 2}, 2048, 128 << 10};
#endif

}  // namespace hlite
