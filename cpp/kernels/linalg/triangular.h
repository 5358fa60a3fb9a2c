// Solving with a lower triangle. Views turn every other triangular system into this one.
#pragma once

#include <cstdint>

#include "kernels/linalg/numbers.h"
#include "kernels/workers.h"

namespace hlite::linalg {

// Blocked algorithms halve a problem until it has this many rows or columns, or fewer.
inline constexpr int64_t kLeaf = 16;

inline int64_t first_half(int64_t size) { return (size + kLeaf) / (2 * kLeaf) * kLeaf; }

struct Triangle {
  bool is_conjugated, has_unit_diagonal;
};

// Overwrites b[size, kColumns] with the x for which a x = b, lane by lane. a(row, column) gives a
// Number, and is not asked for what lies above the diagonal.
template <int kColumns, class N, class Element>
HLITE_INLINE void substitute(N* b, int64_t b_stride, int64_t size, Triangle triangle, Element a) {
  const auto at = [&](int64_t row, int64_t column) __attribute__((always_inline)) {
    const N element = a(row, column);
    return kIsSplit<N> && triangle.is_conjugated ? conjugate(element) : element;
  };
  for (int64_t row = 0; row < size; ++row) {
    N values[kColumns];
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) values[i] = b[row * b_stride + i];
    for (int64_t earlier = 0; earlier < row; ++earlier) {
      const N weight = -at(row, earlier);
#pragma GCC unroll 4
      for (int i = 0; i < kColumns; ++i) {
        values[i] = multiply_add(weight, b[earlier * b_stride + i], values[i]);
      }
    }
    if (!triangle.has_unit_diagonal) {
      const Divisor<N> pivot(at(row, row));
#pragma GCC unroll 4
      for (int i = 0; i < kColumns; ++i) values[i] = values[i] / pivot;
    }
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) b[row * b_stride + i] = values[i];
  }
}

// Overwrites b[size, columns], whose rows are contiguous, with the x for which a x = b. A zero on
// the diagonal gives infinities or NaN. No column affects another.
template <class T>
void solve_lower(const Workers& workers, Matrix<T> a, Matrix<T> b, int64_t size, int64_t columns,
                 Triangle triangle);

}  // namespace hlite::linalg
