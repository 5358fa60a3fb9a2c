#include "kernels/across_lanes.h"

#include "kernels/split.h"

namespace hlite {

// In both, the last square of a long run overlaps the one before it.

template <class T>
void to_lanes(Vec<T>* vectors, const int32_t* places, const Runs<T>& runs, int64_t length) {
  const auto move_square = [&](int64_t at, int64_t count) __attribute__((always_inline)) {
    Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) square[i] = load_part<Vec<T>>(runs[i] + at, count);
    transpose(square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) {
      if (i < count) vectors[places[at + i]] = square[i];
    }
  };
  if (length < kLanes<T>) return move_square(0, length);
  for (int64_t at = 0; at < length; at += kLanes<T>) {
    move_square(std::min(at, length - kLanes<T>), kLanes<T>);
  }
}

template <class T>
void from_lanes(const Vec<T>* vectors, const int32_t* places, const Runs<T>& runs, int64_t length,
                T scale) {
  const auto move_square = [&](int64_t at, int64_t count) __attribute__((always_inline)) {
    Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) {
      square[i] = i < count ? vectors[places[at + i]] * scale : Vec<T>{};
    }
    transpose(square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) store_part(runs[i] + at, square[i], count);
  };
  if (length < kLanes<T>) return move_square(0, length);
  for (int64_t at = 0; at < length; at += kLanes<T>) {
    move_square(std::min(at, length - kLanes<T>), kLanes<T>);
  }
}

template void to_lanes(Vec<float>*, const int32_t*, const Runs<float>&, int64_t);
template void to_lanes(Vec<double>*, const int32_t*, const Runs<double>&, int64_t);
template void from_lanes(const Vec<float>*, const int32_t*, const Runs<float>&, int64_t, float);
template void from_lanes(const Vec<double>*, const int32_t*, const Runs<double>&, int64_t, double);

}  // namespace hlite
