// The update in which blocked factorizations spend their time. Unlike a `Contraction`, it needs no
// planning, takes complex numbers, and runs inside a parallel loop.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/linalg/matrix.h"
#include "kernels/workers.h"
#include "runtime/view.h"
#include "simd/vec.h"

namespace hlite::linalg {

// Products use this much of the start of each worker's scratch.
inline constexpr int64_t kPackingBytes = (192 + 48) << 10;

#if defined(__aarch64__) || HLITE_VECTOR_BYTES == 64
inline constexpr int kTileVectors = 4;
#else
inline constexpr int kTileVectors = 2;
#endif
template <class T>
inline constexpr int64_t kTileColumns = kTileVectors * kVectorBytes / sizeof(T);
template <class T>
inline constexpr int64_t kBlockColumns = 768 / sizeof(T);

struct Product {
  int64_t rows, columns, depth;
  bool conjugates_a = false, conjugates_b = false;
  bool is_lower = false;  // What lies above the diagonal of c may be left out.
};

// c -= a b.
//
// Layout:   the rows of c are contiguous. a and b take any strides.
// Aliasing: c overlaps neither.
// Numerics: an element's value depends only on its own row of a and column of b.
template <class T>
void subtract_product(const Workers& workers, Matrix<T> c, Matrix<T> a, Matrix<T> b, Product shape);

// The same for one column, where the rows or the columns of `a` are contiguous. The stride of that
// axis, and those of c and b, are all 1 or all -1.
template <class T>
void subtract_column_product(const Workers& workers, Matrix<T> c, Matrix<T> a, Matrix<T> b,
                             Product shape);

// Covers the columns with calls of body(workers, first, count), where count <= kBlockColumns<T>.
template <class T, class Body>
void for_column_blocks(const Workers& workers, int64_t columns, double multiply_adds_each,
                       const Body& body) {
  const double nanoseconds = (4 + multiply_adds_each * kParts<T>)*sizeof(T) / kVectorBytes / 4;
  const int64_t team = nanoseconds * columns > 15e3 ? workers.count() : 1;
  const int64_t wanted = round_up(ceil_div(columns, kBlockColumns<T>), team);
  const int64_t width = round_up(ceil_div(columns, wanted), kTileColumns<T>);
  workers.deal(ceil_div(columns, width), nanoseconds * width,
               [&](int64_t begin, int64_t end, const Workers& own) {
                 for (int64_t first = begin * width; first < end * width; first += width) {
                   body(own, first, std::min(width, columns - first));
                 }
               });
}

}  // namespace hlite::linalg
