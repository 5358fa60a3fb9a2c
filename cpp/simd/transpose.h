// Transposing a square of vectors in registers.
#pragma once

#include <utility>

#include "simd/vec.h"

namespace hlite {

// Lanes a[0], b[0], a[1], b[1], ... of the lower halves (kHalf = 0) or the upper ones (kHalf = 1).
template <int kHalf, class V>
HLITE_INLINE V interleave(V a, V b) {
  constexpr int kCount = kLanesOf<V>;
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, (kHalf * kCount / 2 + kLane / 2 + kLane % 2 * kCount)...);
  }(std::make_integer_sequence<int, kCount>());
}

// Vectors are made of blocks of 16 bytes. Shuffling inside blocks is one quick instruction, and so
// is moving whole blocks, while a shuffle that does both takes two.
template <class V>
inline constexpr int kBlockLanes = sizeof(V) < 16 ? kLanesOf<V> : 16 / sizeof(ElementOf<V>);

// Lane i of the result is lane `source(i)` of a and then b.
template <class V, class Source>
HLITE_INLINE V shuffle(V a, V b, Source) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, Source{}(kLane)...);
  }(std::make_integer_sequence<int, kLanesOf<V>>());
}

// Like `interleave`, for each block by itself.
template <int kHalf, class V>
HLITE_INLINE V interleave_in_blocks(V a, V b) {
  return shuffle(a, b, [](int lane) {
    const int within = lane % kBlockLanes<V>;
    return lane - within + kHalf * kBlockLanes<V> / 2 + within / 2 + within % 2 * kLanesOf<V>;
  });
}

// Like `interleave`, with whole blocks for lanes.
template <int kHalf, class V>
HLITE_INLINE V interleave_blocks(V a, V b) {
  return shuffle(a, b, [](int lane) {
    const int block = kHalf * kLanesOf<V> / kBlockLanes<V> + lane / kBlockLanes<V>;
    return block / 2 * kBlockLanes<V> + block % 2 * kLanesOf<V> + lane % kBlockLanes<V>;
  });
}

// Afterwards rows[i][j] is what rows[j][i] was.
template <class V>
HLITE_INLINE void transpose(V (&rows)[kLanesOf<V>]) {
  constexpr int kCount = kLanesOf<V>, kBlock = kBlockLanes<V>;
#pragma GCC unroll 6
  for (int round = 1; round < kCount; round *= 2) {
    V mixed[kCount];
#pragma GCC unroll 8
    for (int pair = 0; pair < kCount / 2; ++pair) {
      if (round < kBlock) {
        const int within = pair % (kBlock / 2), first = 2 * pair - within;
        mixed[2 * pair] = interleave_in_blocks<0>(rows[first], rows[first + kBlock / 2]);
        mixed[2 * pair + 1] = interleave_in_blocks<1>(rows[first], rows[first + kBlock / 2]);
      } else {
        const int first = 2 * pair - pair % kBlock;
        mixed[first] = interleave_blocks<0>(rows[pair], rows[pair + kCount / 2]);
        mixed[first + kBlock] = interleave_blocks<1>(rows[pair], rows[pair + kCount / 2]);
      }
    }
#pragma GCC unroll 16
    for (int row = 0; row < kCount; ++row) rows[row] = mixed[row];
  }
}

}  // namespace hlite
