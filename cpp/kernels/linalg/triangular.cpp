#include "kernels/linalg/triangular.h"

#include <cstdlib>

#include "kernels/linalg/batch.h"
#include "kernels/linalg/product.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

template <class T, int kVectors>
void solve_strip(Matrix<T> a, Matrix<T> b, int64_t size, int64_t columns, Triangle triangle) {
  Number<T> strip[kLeaf * kVectors];
  for (int64_t row = 0; row < size; ++row) {
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      const int64_t first = i * kNumberLanes<T>,
                    count = i < kVectors - 1 ? INT32_MAX : columns - first;
      strip[row * kVectors + i] = load_numbers(&b(row, 0) + first, count);
    }
  }
  substitute<kVectors>(strip, kVectors, size, triangle,
                       [=](int64_t row, int64_t column) { return repeated(a(row, column)); });
  for (int64_t row = 0; row < size; ++row) {
#pragma GCC unroll 4
    for (int i = 0; i < kVectors; ++i) {
      const int64_t first = i * kNumberLanes<T>,
                    count = i < kVectors - 1 ? INT32_MAX : columns - first;
      store_numbers(&b(row, 0) + first, strip[row * kVectors + i], count);
    }
  }
}

template <class T>
void solve_leaf(Matrix<T> a, Matrix<T> b, int64_t size, int64_t columns, Triangle triangle) {
  constexpr int kVectors = 4 / kParts<T>;
  for (int64_t column = 0; column < columns;) {
    const bool is_wide = columns - column > (kVectors - 1) * kNumberLanes<T>;
    (is_wide ? solve_strip<T, kVectors> : solve_strip<T, 1>)(a, b.from(0, column), size,
                                                             columns - column, triangle);
    column += kNumberLanes<T> * (is_wide ? kVectors : 1);
  }
}

template <class T>
void solve_column_leaf(Matrix<T> a, Matrix<T> b, int64_t size, Triangle triangle) {
  Number<T> column[kLeaf];
  for (int64_t row = 0; row < size; ++row) column[row] = repeated(b(row, 0));
  substitute<1>(column, 1, size, triangle,
                [=](int64_t row, int64_t earlier) { return repeated(a(row, earlier)); });
  for (int64_t row = 0; row < size; ++row) b(row, 0) = lane_of<T>(column[row], 0);
}

// With `is_column`, the strides are as subtract_column_product wants them.
template <class T>
void solve_by_halves(const Workers& workers, Matrix<T> a, Matrix<T> b, int64_t size,
                     int64_t columns, Triangle triangle, bool is_column) {
  if (size <= kLeaf) {
    return is_column ? solve_column_leaf(a, b, size, triangle)
                     : solve_leaf(a, b, size, columns, triangle);
  }
  const int64_t half = first_half(size);
  solve_by_halves(workers, a, b, half, columns, triangle, is_column);
  (is_column ? subtract_column_product<T>
             : subtract_product<T>)(workers, b.from(half, 0), a.from(half, 0), b,
                                    {size - half, columns, half, triangle.is_conjugated});
  solve_by_halves(workers, a.from(half, half), b.from(half, 0), size - half, columns, triangle,
                  is_column);
}

template <class T>
class TriangularSolveStep final : public BatchStep {
 public:
  explicit TriangularSolveStep(const plan::TriangularSolve& record)
      : x_(record.x, 2),
        a_(record.a, 2),
        b_(record.b, 2),
        triangle_{record.is_conjugated, record.has_unit_diagonal} {
    const int64_t size = x_.rows, columns = x_.columns;
    a_.require_like(x_, x_.type(), size, size);
    b_.require_like(x_, x_.type(), size, columns);
    if (columns <= 2 && (std::abs(a_.column_stride) == 1 || std::abs(a_.row_stride) == 1)) {
      column_direction_ = std::abs(a_.column_stride) == 1 ? a_.column_stride : a_.row_stride;
    }
    const int64_t widest = std::min(round_up(columns, kNumberLanes<T>), kBlockColumns<T>);
    const bool uses_lanes = suits_lanes(a_, size, std::max(size, columns));
    prepare(uses_lanes, {&x_, &a_, &b_},
            {0.5 * size * size * columns * kParts<T> * kParts<T>,
             uses_lanes ? size * (size + columns) * int64_t{sizeof(Number<T>)} : 0,
             size * widest * int64_t{sizeof(T)}});
  }

 private:
  void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const override {
    const int64_t size = x_.rows, columns = x_.columns;
    Number<T>* const a = reinterpret_cast<Number<T>*>(scratch);
    Number<T>* const x = a + size * size;
    a_.load_lanes<RealOf<T>>(frame, first, a);
    b_.load_lanes<RealOf<T>>(frame, first, x);
    const auto element = [=](int64_t row, int64_t column) { return a[row * size + column]; };
    int64_t column = 0;
    for (; column + 4 <= columns; column += 4) {
      substitute<4>(x + column, columns, size, triangle_, element);
    }
    for (; column < columns; ++column) substitute<1>(x + column, columns, size, triangle_, element);
    x_.store_lanes<RealOf<T>>(frame, first, x);
  }

  // Each block of columns is solved in a compact copy, so that x may have any strides.
  void run_one(const Frame& frame, const Workers& workers, int64_t index,
               std::byte* work) const override {
    const Matrix<T> x = x_.at<T>(frame, index), a = a_.at<T>(frame, index);
    const Matrix<T> b = b_.at<T>(frame, index);
    const int64_t size = x_.rows;
    const auto solve = [&](const Workers& own, Matrix<T> block, int64_t first, int64_t count) {
      copy(block, b.from(0, first), size, count);
      solve_by_halves(own, a, block, size, count, triangle_, column_direction_ != 0);
      copy(x.from(0, first), block, size, count);
    };
    if (column_direction_ != 0) {
      const Matrix<T> column{reinterpret_cast<T*>(work), 1};
      for (int64_t first = 0; first < x_.columns; ++first) {
        solve(workers, column_direction_ < 0 ? column.upside_down(size) : column, first, 1);
      }
      return;
    }
    const auto solve_block = [&](const Workers& own, int64_t first, int64_t count) {
      const int64_t stride = round_up(count, kNumberLanes<T>), skipped = kPackingBytes / sizeof(T);
      solve(own, {own.scratch<T>(skipped + size * stride) + skipped, stride}, first, count);
    };
    for_column_blocks<T>(workers, x_.columns, 0.5 * size * size + 8 * size, solve_block);
  }

  Batch x_, a_, b_;
  Triangle triangle_;
  int64_t column_direction_ = 0;  // Zero unless the columns are solved one by one.
};

const bool registered = register_for_each_type<TriangularSolveStep, plan::TriangularSolve>();

}  // namespace

template <class T>
void solve_lower(const Workers& workers, Matrix<T> a, Matrix<T> b, int64_t size, int64_t columns,
                 Triangle triangle) {
  if (columns == 0) return;
  const auto solve_block = [&](const Workers& own, int64_t first, int64_t count) {
    solve_by_halves(own, a, b.from(0, first), size, count, triangle, false);
  };
  for_column_blocks<T>(workers, columns, 0.5 * size * size + 4 * size, solve_block);
}

#define HLITE_DECLARE(T) \
  template void solve_lower(const Workers&, Matrix<T>, Matrix<T>, int64_t, int64_t, Triangle);
HLITE_FOR_EACH_MATRIX_TYPE(HLITE_DECLARE)

}  // namespace hlite::linalg
