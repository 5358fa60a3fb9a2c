// The lower triangular factor, with zeros above it, of a matrix whose lower triangle alone is read.
// Where a pivot is negative or NaN, that whole factor is NaN.
#include "kernels/linalg/batch.h"
#include "kernels/linalg/panel.h"
#include "kernels/linalg/product.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

// Leaves the upper triangle as it is. Inner products go down a column, so that they overlap.
template <class N>
void factor_lanes(N* a, int64_t size) {
  for (int64_t column = 0; column < size; ++column) {
    N* const top = a + column * size;
    RealsOf<N> square = -real_part(top[column]);
    for (int64_t earlier = 0; earlier < column; ++earlier)
      square = add_square(square, top[earlier]);
    const RealsOf<N> pivot = math::sqrt(RealsOf<N>{} - square);
    top[column] = from_parts<N>(pivot);
    for (N* row = top + size; row < a + size * size; row += size) {
      N value = row[column];
      for (int64_t earlier = 0; earlier < column; ++earlier) {
        value = multiply_add(-row[earlier], conjugate(top[earlier]), value);
      }
      row[column] = value / pivot;
    }
  }
}

constexpr int64_t kRowsAtOnce = 32;

// Below a block of the diagonal, each row solves a system with that block's conjugate.
template <class T, class N>
void solve_rows(Matrix<T> a, int64_t rows, const N* block, int64_t columns) {
  N bands[kRowsAtOnce / kNumberLanes<T> * kLeaf];
  const Panel<T> panel(bands, a, rows, columns);
  N* const end = panel.at(panel.band_count());
  for (int64_t column = 0; column < columns; ++column) {
    const N* const weights = block + column * columns;
    for (N* band = bands; band < end; band += columns) {
      N value = band[column];
      for (int64_t earlier = 0; earlier < column; ++earlier) {
        value = multiply_add(-band[earlier], conjugate(weights[earlier]), value);
      }
      band[column] = value / real_part(weights[column]);
    }
  }
  panel.write_back();
}

template <class T>
void factor_leaf(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns) {
  Number<T> block[kLeaf * kLeaf];
  for (int64_t row = 0; row < columns; ++row) {
    for (int64_t at = 0; at <= row; ++at) block[row * columns + at] = repeated(a(row, at));
  }
  factor_lanes(block, columns);
  for (int64_t row = 0; row < columns; ++row) {
    for (int64_t at = 0; at <= row; ++at) a(row, at) = lane_of<T>(block[row * columns + at], 0);
  }
  const auto solve_some = [&](int64_t begin, int64_t end, const Workers&) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = columns + task * kRowsAtOnce;
      solve_rows(a.from(first, 0), std::min(kRowsAtOnce, rows - first), block, columns);
    }
  };
  workers.share(ceil_div(rows - columns, kRowsAtOnce), 80.0 * sizeof(T), solve_some);
}

template <class T>
void factor_by_halves(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns) {
  if (columns <= kLeaf) return factor_leaf(workers, a, rows, columns);
  const int64_t half = first_half(columns);
  factor_by_halves(workers, a, rows, half);
  const Matrix<T> below = a.from(half, 0);
  subtract_product(workers, a.from(half, half), below, below.transposed(),
                   {rows - half, columns - half, half, false, true, true});
  factor_by_halves(workers, a.from(half, half), rows - half, columns - half);
}

template <class T>
class CholeskyStep final : public BatchStep {
 public:
  explicit CholeskyStep(const plan::Cholesky& record) : factor_(record.factor, 2), a_(record.a, 2) {
    const int64_t size = a_.rows;
    a_.require_like(factor_, factor_.type(), size, size);
    factor_.require_like(a_, a_.type(), size, size);
    const bool uses_lanes = suits_lanes(a_, size, size);
    prepare(
        uses_lanes, {&a_, &factor_},
        {size / 4.0 * size * size * kParts<T> * kParts<T>, size * size * int64_t{sizeof(Number<T>)},
         factor_.column_stride == 1 ? 0 : size * size * int64_t{sizeof(T)}});
  }

 private:
  static constexpr RealOf<T> kNan = std::numeric_limits<RealOf<T>>::quiet_NaN();

  // In both, a NaN pivot has spread to the last one.

  void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const override {
    using N = Number<T>;
    const int64_t size = a_.rows;
    N* const a = reinterpret_cast<N*>(scratch);
    a_.load_lanes<RealOf<T>>(frame, first, a);
    factor_lanes(a, size);
    for (int64_t row = 0; row < size; ++row) {
      for (int64_t column = row + 1; column < size; ++column) a[row * size + column] = N{};
    }
    const Reals<T> last = real_part(a[size * size - 1]);
    if (any(last != last)) {
      for (N* x = a; x < a + size * size; ++x) *x = choose(last != last, repeated(T(1) * kNan), *x);
    }
    factor_.store_lanes<RealOf<T>>(frame, first, a);
  }

  void run_one(const Frame& frame, const Workers& workers, int64_t index,
               std::byte* work) const override {
    const int64_t size = a_.rows;
    const Matrix<T> factor = factor_.at<T>(frame, index), given = a_.at<T>(frame, index);
    const Matrix<T> a =
        factor.column_stride == 1 ? factor : Matrix<T>{reinterpret_cast<T*>(work), size};
    copy_shared(workers, a, given, size, size);
    factor_by_halves(workers, a, size, size);
    const bool failed = std::isnan(std::real(a(size - 1, size - 1)));
    workers.share(size, size * sizeof(T) / 60.0, [=](int64_t begin, int64_t end, const Workers&) {
      for (int64_t row = begin; row < end; ++row) {
        T* const line = &a(row, 0);
        if (failed) {
          std::fill_n(line, size, T(1) * kNan);
        } else {
          clear(line + row + 1, size - row - 1);
        }
      }
    });
    if (a.first != factor.first) copy_shared(workers, factor, a, size, size);
  }

  Batch factor_, a_;
};

const bool registered = register_for_each_type<CholeskyStep, plan::Cholesky>();

}  // namespace
}  // namespace hlite::linalg
