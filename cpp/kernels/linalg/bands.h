// Reflects a matrix into two real diagonals, on which LAPACK can then iterate.
#pragma once

#include <cstdint>

#include "kernels/linalg/matrix.h"
#include "kernels/workers.h"
#include "runtime/view.h"

namespace hlite::linalg {

template <class T>
struct Bands {
  RealOf<T>* diagonal;
  RealOf<T>* beside;
  T *left_taus, *right_taus;
};

// The rows of `a` are contiguous, and are followed by zeros up to a multiple of this.
inline constexpr int64_t kBandPadding = 16;

// Rows this far apart have that padding, and do not all fall in the same few sets of a cache.
inline int64_t padded_stride(int64_t length) {
  return round_up(length, 2 * kBandPadding) + kBandPadding;
}

// Of the memory that either function works in.
template <class T>
int64_t reduction_bytes(int64_t rows, int64_t columns);

// a = Q T adjoint(Q), from the lower triangle of a Hermitian matrix. The reflectors of Q, which
// leaves the first row alone, are in a.from(1, 0).
template <class T>
void tridiagonalize(const Workers& workers, Matrix<T> a, int64_t size, Bands<T> bands,
                    std::byte* work);

// a = Q B transpose(P), where B is upper bidiagonal and rows >= columns. The reflectors of Q are in
// `a`. Those of P, which leaves the first row alone, are in a.transposed().from(1, 0).
template <class T>
void bidiagonalize(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns,
                   Bands<T> bands, std::byte* work);

}  // namespace hlite::linalg
