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
