#include "kernels/linalg/bands.h"

#include <cmath>

#include "kernels/linalg/batch.h"
#include "kernels/linalg/product.h"
#include "kernels/linalg/reflectors.h"

namespace hlite::linalg {
namespace {

constexpr int64_t kMostTerms = 32;
constexpr int64_t kMostSlices = 16;

// x[at] = change(x[at], at) for whole vectors from `first` on. It may run into the padding.
template <class T, class Change>
HLITE_INLINE void update(T* x, int64_t first, int64_t end, Change change) {
  for (int64_t at = first; at < end; at += kNumberLanes<T>) {
    store_numbers(x + at, change(load_numbers(x + at, end - at), at), end - at);
  }
}

// Stands for a - transpose(left) right. Each reflection adds terms, which are rows of those two,
// and one product then subtracts many. Vectors are indexed as the whole matrix is.
template <class T>
struct Pending {
  Pending transposed() const {
    return {workers, a.transposed(), right, left, columns, rows, terms};
  }

  // x = the column, from row `first` on.
  void read_column(T* x, int64_t first, int64_t column) const {
    T weights[kMostTerms];
    for (int64_t term = 0; term < terms; ++term) weights[term] = right(term, column);
    copy<T>({x + first, 1}, a.from(first, column), rows - first, 1);
    subtract_terms(x, first, weights);
  }

  // Turns such a column into its reflector's vector, which also takes its place in `a`.
  void make_reflector(T* x, int64_t first, int64_t column, RealOf<T>& beta, T& tau) const {
    using V = Reals<T>;
    const auto sum_below = [&](auto add) {
      V sum{};
      for (int64_t at = first + 1; at < rows; at += kNumberLanes<T>) {
        sum = add(sum, load_numbers(x + at, rows - at));
      }
      return sum_of_lanes(sum);
    };
    const V tail = sum_below([](V sum, auto element) { return sum + magnitude(element); });
    const Reflector reflector(repeated(x[first]), tail, [&](V scale) {
      return sum_below([=](V sum, auto element) { return add_square(sum, element * scale); });
    });
    beta = real_part(reflector.beta)[0], tau = lane_of<T>(reflector.tau, 0);
    update(x, first + 1, rows,
           [&](auto element, int64_t) { return reflector.vector_element(element); });
    x[first] = 1;
    copy<T>(a.from(first, column), {x + first, 1}, rows - first, 1);
  }

  // y += transpose(left) right x, from those rows and columns on.
  void add_terms(T* y, int64_t first_row, T* x, int64_t first_column) const {
    T weights[kMostTerms] = {};
    subtract_column_product<T>(workers, {weights, 1}, right.from(0, first_column),
                               {x + first_column, 1}, {terms, 1, columns - first_column});
    subtract_terms(y, first_row, weights);
  }

  void subtract_terms(T* y, int64_t first, T* weights) const {
    subtract_column_product<T>(workers, {y + first, 1}, left.transposed().from(first, 0),
                               {weights, 1}, {rows - first, 1, terms});
  }

  // Reflects a column to zeros below row `first`, and the later columns with it. `spare` is as long
  // as a column.
  void eliminate(int64_t first, int64_t column, RealOf<T>& beta, T& tau, T* spare) const {
    T *const v = &left(terms, 0), *const w = &right(terms, 0);
    read_column(v, first, column);
    make_reflector(v, first, column, beta, tau);
    update(spare, first, rows,
           [&](auto, int64_t at) { return conjugate(load_numbers(v + at, rows - at)); });
    clear(w + column + 1, columns - column - 1);
    subtract_column_product<T>(workers, {w + column + 1, 1}, a.from(first, column + 1).transposed(),
                               {spare + first, 1}, {columns - column - 1, 1, rows - first});
    transposed().add_terms(w, column + 1, spare, first);
    const auto weight = -conjugate(repeated(tau));
    update(w, column + 1, columns, [&](auto element, int64_t) { return element * weight; });
    ++terms;
  }

  // Only what lies from (first, first) on is needed any more.
  void settle(int64_t first, bool is_lower) const {
    subtract_product(workers, a.from(first, first), left.transposed().from(first, 0),
                     right.from(0, first),
                     {rows - first, columns - first, terms, false, false, is_lower});
    terms = 0;
    workers.check_stop();
  }

  const Workers& workers;
  Matrix<T> a, left, right;
  int64_t rows, columns;
  int64_t& terms;
};

// y += what rows [begin, end) of a lower triangle, and their mirror image, add to the product with
// x. It works in whole vectors, so x is zero before `first`, and y means nothing there.
template <class T, class N>
void add_hermitian_rows(T* y, Matrix<T> a, const T* x, int64_t first, int64_t begin, int64_t end) {
  constexpr int kRows = 4 / kParts<T>, kStep = kNumberLanes<T>;
  using I = Integers<T>;
  for (int64_t row = begin; row < end; row += kRows) {
    const T* lines[kRows];
    N sums[kRows], weights[kRows];
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      lines[i] = &a(std::min(row + i, end - 1), 0);
      sums[i] = N{}, weights[i] = row + i < end ? repeated(x[row + i]) : N{};
    }
    const auto add = [&](int64_t at, bool nears_diagonal) __attribute__((always_inline)) {
      const N given = load_numbers(x + at);
      N mirrored = load_numbers(y + at);
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) {
        N element = load_numbers(lines[i] + at);
        if (nears_diagonal)
          element =
              choose(lane_numbers<I>() < splat<I>(std::min(row + i, end - 1) - at), element, N{});
        sums[i] = multiply_add(element, given, sums[i]);
        mirrored = multiply_add(conjugate(element), weights[i], mirrored);
      }
      store_numbers(y + at, mirrored);
    };
    int64_t at = first / kStep * kStep;
    for (; at + kStep <= row; at += kStep) add(at, false);
    for (; at < std::min(row + kRows, end) - 1; at += kStep) add(at, true);
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      if (row + i >= end) break;
      y[row + i] +=
          lane_of<T>(sum_of_lanes(sums[i]), 0) + std::real(lines[i][row + i]) * x[row + i];
    }
  }
}

// y = -a x, from `first` on. Slices of equal area each have a sum of their own.
template <class T>
void negate_hermitian_product(const Workers& workers, T* y, Matrix<T> a, const T* x, int64_t first,
                              int64_t size, Matrix<T> sums) {
  const int64_t length = size - first, bytes = length * length * sizeof(T) / 2;
  const int64_t slices = std::clamp<int64_t>(std::bit_floor<uint64_t>(bytes >> 17), 1, kMostSlices);
  const auto bound = [=](int64_t slice) {
    return first + static_cast<int64_t>(length * std::sqrt(1.0 * slice / slices));
  };
  workers.share(slices, bytes / slices / 30.0, [=](int64_t begin, int64_t end, const Workers&) {
    for (int64_t slice = begin; slice < end; ++slice) {
      const int64_t start = first / kBandPadding * kBandPadding;
      clear(&sums(slice, start), round_up(size, kBandPadding) - start);
      add_hermitian_rows<T, Number<T>>(&sums(slice, 0), a, x, first, bound(slice),
                                       bound(slice + 1));
    }
  });
  clear(y + first, length);
  for (int64_t slice = 0; slice < slices; ++slice) {
    update(y, first, size,
           [&](auto sum, int64_t at) { return sum - load_numbers(&sums(slice, at), size - at); });
  }
}

}  // namespace

template <class T>
int64_t reduction_bytes(int64_t rows, int64_t columns) {
  return (kMostTerms + kMostSlices) * (padded_stride(rows) + padded_stride(columns)) * sizeof(T);
}

// With w = tau a v - |tau|^2 (adjoint(v) a v) v / 2, a reflection from both sides subtracts
// v adjoint(w) + w adjoint(v).
template <class T>
void tridiagonalize(const Workers& workers, Matrix<T> a, int64_t size, Bands<T> bands,
                    std::byte* work) {
  const int64_t stride = padded_stride(size);
  const Matrix<T> left{reinterpret_cast<T*>(work), stride}, right = left.from(kMostTerms, 0);
  int64_t terms = 0;
  const Pending<T> pending{workers, a, left, right, size, size, terms};
  for (int64_t column = 0;; ++column) {
    if (terms == kMostTerms) pending.settle(column, true);
    const int64_t first = column + 1;
    T *const v = &left(terms, 0), *const w = &left(terms + 1, 0);
    pending.read_column(v, column, column);
    bands.diagonal[column] = std::real(v[column]);
    if (first == size) return;
    pending.make_reflector(v, first, column, bands.beside[column], bands.left_taus[column]);
    clear(v + first - first % kBandPadding, first % kBandPadding), clear(v + size, stride - size);

    negate_hermitian_product(workers, w, a, v, first, size, right.from(kMostTerms, 0));
    pending.add_terms(w, first, v, first);
    const auto tau = repeated(bands.left_taus[column]);
    auto overlap = repeated(T{});
    update(w, first, size, [&](auto element, int64_t at) {
      element = -tau * element;
      overlap = multiply_add(conjugate(element), load_numbers(v + at, size - at), overlap);
      return element;
    });
    const auto weight = tau * sum_of_lanes(overlap) * splat<Reals<T>>(-0.5);
    update(w, first, size, [&](auto element, int64_t at) {
      const auto of_v = load_numbers(v + at, size - at);
      element = multiply_add(weight, of_v, element);
      store_numbers(&right(terms, at), conjugate(element), size - at);
      store_numbers(&right(terms + 1, at), conjugate(of_v), size - at);
      return element;
    });
    terms += 2;
  }
}

template <class T>
void bidiagonalize(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns,
                   Bands<T> bands, std::byte* work) {
  const Matrix<T> left{reinterpret_cast<T*>(work), padded_stride(rows)};
  T* const spare = &left(kMostTerms, 0);
  int64_t terms = 0;
  const Matrix<T> right{spare + left.row_stride, padded_stride(columns)};
  const Pending<T> pending{workers, a, left, right, rows, columns, terms};
  for (int64_t at = 0; at < columns; ++at) {
    if (terms == kMostTerms) pending.settle(at, false);
    pending.eliminate(at, at, bands.diagonal[at], bands.left_taus[at], spare);
    if (at + 1 == columns) return;
    pending.transposed().eliminate(at + 1, at, bands.beside[at], bands.right_taus[at], spare);
  }
}

#define HLITE_DECLARE(T)                                                                  \
  template int64_t reduction_bytes<T>(int64_t, int64_t);                                  \
  template void tridiagonalize(const Workers&, Matrix<T>, int64_t, Bands<T>, std::byte*); \
  template void bidiagonalize(const Workers&, Matrix<T>, int64_t, int64_t, Bands<T>, std::byte*);
HLITE_FOR_EACH_MATRIX_TYPE(HLITE_DECLARE)

}  // namespace hlite::linalg
