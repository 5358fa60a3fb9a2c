// Reflections one at a time, on the columns of a panel. For a narrow matrix they cost less than the
// copies and products of whole blocks do.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/linalg/panel.h"

namespace hlite::linalg {

// As many columns as are reflected at once.
template <class T>
inline constexpr int kColumnGroup = 4 / kParts<T>;

// A group of such columns stays in the L2 cache.
template <class T>
inline constexpr int64_t kLongestNarrowColumn = (48 << 10) / sizeof(T);

template <class T>
bool is_narrow(int64_t rows, int64_t columns) {
  return columns <= kWidestPanel && rows >= 4 * columns && rows <= kLongestNarrowColumn<T>;
}

// The first of v's vectors is `top`.
template <int kColumns, class N>
void reflect_bands(N* c, int64_t stride, N top, const N* v, int64_t bands, N tau) {
  N weights[kColumns];
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; ++i) weights[i] = conjugate(top) * c[i * stride];
  for (int64_t band = 1; band < bands; ++band) {
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) {
      weights[i] = multiply_add(conjugate(v[band]), c[i * stride + band], weights[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; ++i) {
    weights[i] = -tau * sum_of_lanes(weights[i]);
    c[i * stride] = multiply_add(top, weights[i], c[i * stride]);
  }
  for (int64_t band = 1; band < bands; ++band) {
    const N element = v[band];
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) {
      c[i * stride + band] = multiply_add(element, weights[i], c[i * stride + band]);
    }
  }
}

// Applies reflector `step` of `vectors` to columns [begin, end) of c, which has as many rows.
template <class T>
void reflect_panel(const Panel<T, true>& c, int64_t begin, int64_t end,
                   const Panel<T, true>& vectors, int64_t step, T tau) {
  using N = Number<T>;
  const int64_t first = step / c.kBandRows, stride = c.band_count();
  const N* const v = vectors.at(first, step);
  const Integers<T> below = c.rows_of(first) - splat<Integers<T>>(step);
  const N top = choose(below > 0, v[0], choose(below == 0, repeated(T(1)), N{}));
  while (begin < end) {
    const bool is_whole = begin + kColumnGroup<T> <= end;
    (is_whole ? reflect_bands<kColumnGroup<T>, N> : reflect_bands<1, N>)(c.at(first, begin), stride,
                                                                         top, v, stride - first,
                                                                         repeated(tau));
    begin += is_whole ? kColumnGroup<T> : 1;
  }
}

}  // namespace hlite::linalg
