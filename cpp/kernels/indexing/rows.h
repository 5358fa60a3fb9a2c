// Inner loops on single rows, shared by gather and scatter.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "simd/vec.h"

namespace hlite {

// Rows lie anywhere, so the hardware cannot guess the next one. It does follow a long row.
inline constexpr int64_t kMostBytesPrefetched = 2048;

// How many rows ahead to ask for one.
inline int64_t rows_ahead(int64_t bytes) {
  return std::min<int64_t>(2 * kMostBytesPrefetched / std::min(bytes, kMostBytesPrefetched), 12);
}

HLITE_INLINE void prefetch_row(const std::byte* row, int64_t bytes) {
  constexpr int64_t kLineBytes = 64;
  const int64_t last = std::min(bytes, kMostBytesPrefetched) - 1;
  for (int64_t at = 0; at < last; at += kLineBytes) __builtin_prefetch(row + at);
  __builtin_prefetch(row + last);
}

// Copies at least kPiece bytes in pieces of that size. The last piece steps back to fit.
template <int kPiece>
HLITE_INLINE void copy_pieces(std::byte* target, const std::byte* source, int64_t bytes) {
  for (int64_t at = 0; at < bytes - kPiece; at += kPiece) {
    std::memcpy(target + at, source + at, kPiece);
  }
  std::memcpy(target + bytes - kPiece, source + bytes - kPiece, kPiece);
}

// Returns choose.operator()<kPiece>() for the largest piece that is no longer than `bytes`.
template <int kPiece = kVectorBytes, class Choose>
auto with_piece(int64_t bytes, const Choose& choose) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece) return with_piece<kPiece / 2>(bytes, choose);
  }
  return choose.template operator()<kPiece>();
}

}  // namespace hlite
