// Moves runs of numbers to vectors and back, a run to a lane, so that one algorithm works on as
// many problems as a vector has lanes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "simd/vec.h"

namespace hlite {

// Where each lane's run starts. Spare lanes repeat the last run.
template <class T>
using Runs = std::array<T*, kLanes<T>>;

template <class T>
HLITE_INLINE Runs<T> evenly_spaced(T* first, int64_t stride, int64_t count) {
  Runs<T> runs;
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    runs[lane] = first + std::min<int64_t>(lane, count - 1) * stride;
  }
  return runs;
}

// vectors[places[i]][lane] = runs[lane][i], for i < length. T is float or double.
template <class T>
void to_lanes(Vec<T>* vectors, const int32_t* places, const Runs<T>& runs, int64_t length);

// runs[lane][i] = scale * vectors[places[i]][lane], for i < length.
template <class T>
void from_lanes(const Vec<T>* vectors, const int32_t* places, const Runs<T>& runs, int64_t length,
                T scale = 1);

}  // namespace hlite
