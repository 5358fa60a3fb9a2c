// Matrices with any strides, of float, double or their complex forms.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/plane.h"

namespace hlite::linalg {

template <class T>
using RealOf = decltype(std::real(T{}));
template <class T>
inline constexpr int kParts = sizeof(T) / sizeof(RealOf<T>);

// Unlike std::conj, it leaves a real number real.
template <class T>
T conjugate_of(T x) {
  if constexpr (kParts<T> == 2) return std::conj(x);
  return x;
}

template <class T>
struct Matrix {
  T* first;
  int64_t row_stride, column_stride = 1;

  T& operator()(int64_t row, int64_t column) const {
    return first[row * row_stride + column * column_stride];
  }
  Matrix from(int64_t row, int64_t column) const {
    return {first + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {first, column_stride, row_stride}; }
  Matrix upside_down(int64_t rows) const {
    return {first + (rows - 1) * row_stride, -row_stride, column_stride};
  }
  Matrix mirrored(int64_t columns) const { return transposed().upside_down(columns).transposed(); }
};

template <class T>
void clear(T* first, int64_t count) {
  std::memset(static_cast<void*>(first), 0, count * sizeof(T));
}

// Copies a rectangle of elements of `width` bytes, in the order that suits its strides.
void copy_elements(int64_t width, void* target, const void* source, CopyAxis rows,
                   CopyAxis columns);

template <class T>
void copy(Matrix<T> target, Matrix<T> source, int64_t rows, int64_t columns) {
  copy_elements(sizeof(T), target.first, source.first, {rows, target.row_stride, source.row_stride},
                {columns, target.column_stride, source.column_stride});
}

}  // namespace hlite::linalg
