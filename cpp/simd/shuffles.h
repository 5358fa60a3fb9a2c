// Moving lanes between a few vectors, for arrays whose last axis is short.
#pragma once

#include <utility>

#include "simd/vec.h"

namespace hlite {

// Lane i is lane `Source::of(i)` of the vectors laid end to end.
template <class Source, int kNext = 1, class V, int kCount>
HLITE_INLINE V shuffle(const V (&vectors)[kCount], V so_far) {
  if constexpr (kNext == kCount) {
    return so_far;
  } else {
    constexpr int N = kLanesOf<V>;
    constexpr auto choose = [](int lane) {
      const int source = Source::of(lane);
      if (source / N == kNext) return N + source % N;
      return source / N > kNext ? -1 : kNext == 1 ? source : lane;
    };
    const V next = [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
      return __builtin_shufflevector(so_far, vectors[kNext], choose(kLane)...);
    }(std::make_integer_sequence<int, N>());
    return shuffle<Source, kNext + 1>(vectors, next);
  }
}

using SixteenBytes = Vec<uint8_t, 16>;

#if defined(__SSSE3__) || defined(__aarch64__)
inline constexpr bool kPicksBytesAtOnce = true;
#else
inline constexpr bool kPicksBytesAtOnce = false;
#endif

// Lane i is lane `places[i]`, which is below 16.
HLITE_INLINE SixteenBytes pick_bytes(SixteenBytes bytes, SixteenBytes places) {
#if defined(__SSSE3__)
  return (SixteenBytes)_mm_shuffle_epi8((__m128i)bytes, (__m128i)places);
#elif defined(__aarch64__)
  return (SixteenBytes)vqtbl1q_u8((uint8x16_t)bytes, (uint8x16_t)places);
#else
  SixteenBytes picked{};
  for (int lane = 0; lane < 16; ++lane) picked[lane] = bytes[places[lane]];
  return picked;
#endif
}

template <int kStep, int kFirst>
struct Spaced {
  static constexpr int of(int lane) { return kFirst + lane * kStep; }
};

template <int kCount, int kLanesEach, int kPart>
struct Woven {
  static constexpr int of(int lane) {
    const int place = kPart * kLanesEach + lane;
    return place % kCount * kLanesEach + place / kCount;
  }
};

// Every kCount-th lane of the vectors laid end to end, from lane kFirst on.
template <int kCount, int kFirst, class V>
HLITE_INLINE V pick_lanes(const V (&vectors)[kCount]) {
  return shuffle<Spaced<kCount, kFirst>>(vectors, vectors[0]);
}

// Vector kPart of the sequence that takes a lane from each of the vectors in turn.
template <int kPart, class V, int kCount>
HLITE_INLINE V weave(const V (&vectors)[kCount]) {
  return shuffle<Woven<kCount, kLanesOf<V>, kPart>>(vectors, vectors[0]);
}

}  // namespace hlite
