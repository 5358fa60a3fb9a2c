// LU factors with partial pivoting, by LAPACK's rules: a pivot is the first of the largest, and a
// column whose pivot is zero stays as it is.
#include <numeric>

#include "kernels/linalg/batch.h"
#include "kernels/linalg/panel.h"
#include "kernels/linalg/product.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

template <class N>
HLITE_INLINE Divisor<N> divisor_unless_zero(N pivot) {
  return Divisor<N>(choose(magnitude(pivot) == 0, from_parts<N>(splat<RealsOf<N>>(1)), pivot));
}

// Returns the status.
template <class N, class I>
I factor_lanes(N* a, int64_t rows, int64_t columns, I* pivots, I* order) {
  I status{};
  for (int64_t row = 0; row < rows; ++row) order[row] = splat<I>(row);
  for (int64_t step = 0; step < std::min(rows, columns); ++step) {
    N* const top = a + step * columns;
    RealsOf<N> largest = magnitude(top[step]);
    I chosen = splat<I>(step);
    for (int64_t row = step + 1; row < rows; ++row) {
      const RealsOf<N> size = magnitude(a[row * columns + step]);
      chosen = size > largest ? splat<I>(row) : chosen;
      largest = size > largest ? size : largest;
    }
    pivots[step] = chosen + 1;
    status = (status == 0) & (largest == 0) ? splat<I>(step + 1) : status;
    for (int64_t row = step + 1; row < rows; ++row) {
      // A few short rows are swapped sooner than a branch is mispredicted.
      const I swaps = chosen == splat<I>(row);
      if (rows * columns > 25 && !any(swaps)) continue;
      swap_where(swaps, order[step], order[row]);
      for (int64_t at = 0; at < columns; ++at) swap_where(swaps, top[at], a[row * columns + at]);
    }
    const Divisor<N> pivot = divisor_unless_zero(top[step]);
    for (N* row = top + columns; row < a + rows * columns; row += columns) {
      const N weight = row[step] = row[step] / pivot;
#pragma GCC unroll 2
      for (int64_t at = step + 1; at < columns; ++at) {
        row[at] = multiply_add(-weight, top[at], row[at]);
      }
    }
  }
  return status;
}

// One matrix, whose rows are contiguous, in place.
template <class T>
struct LargeLu {
  using N = Number<T>;
  using I = Integers<T>;

  void factor(int64_t first, int64_t count) {
    if (count <= kLeaf) return factor_leaf(first, count);
    const int64_t half = first_half(count), middle = first + half;
    factor(first, half);
    solve_lower(workers, a.from(first, first), a.from(first, middle), half, count - half,
                {false, true});
    subtract_product(workers, a.from(middle, middle), a.from(middle, first), a.from(first, middle),
                     {rows - middle, count - half, half});
    factor(middle, count - half);
  }

  void factor_leaf(int64_t first, int64_t count) {
    const Panel<T> panel(work, a.from(first, first), rows - first, count);
    for (int64_t step = 0; step < count; ++step) {
      const int64_t chosen = find_pivot(panel, step);
      pivots[first + step] = first + chosen + 1;
      N top[kLeaf];
      for (int64_t at = 0; at < count; ++at) {
        top[at] = panel.element(chosen, at);
        panel.set(chosen, at, panel.element(step, at));
        panel.set(step, at, top[at]);
      }
      if (status == 0 && magnitude(top[step])[0] == 0) status = first + step + 1;
      eliminate(panel, top, step, count);
    }
    panel.write_back();
    swap_rows(first, count, 0, first);
    swap_rows(first, count, first + count, columns);
  }

  static int64_t find_pivot(const Panel<T>& panel, int64_t step) {
    using V = Reals<T>;
    const I top = splat<I>(step);
    V largest{};
    I chosen = top;
    for (int64_t band = step / panel.kBandRows; band < panel.band_count(); ++band) {
      const I numbers = panel.rows_of(band);
      const V size = numbers >= top ? magnitude(panel.at(band)[step]) : V{};
      chosen = size > largest ? numbers : chosen;
      largest = size > largest ? size : largest;
    }
    const auto most = fold_lanes(largest, [](V x, V y) { return x > y ? x : y; });
    chosen = largest == most ? chosen : splat<I>(INT32_MAX);
    return fold_lanes(chosen, [](I x, I y) { return x < y ? x : y; });
  }

  static void eliminate(const Panel<T>& panel, const N* top, int64_t step, int64_t count) {
    const Divisor<N> pivot = divisor_unless_zero(top[step]);
    const int64_t first = step / panel.kBandRows, bands = panel.band_count();
    N* x = panel.at(first);
    const I is_below = panel.rows_of(first) > splat<I>(step);
    const N weights = x[step] = choose(is_below, x[step] / pivot, x[step]);
    for (int64_t at = step + 1; at < count; ++at) {
      x[at] = choose(is_below, multiply_add(-weights, top[at], x[at]), x[at]);
    }
    for (int64_t band = first + 1; band < bands; ++band) {
      x = panel.at(band);
      const N weight = x[step] = x[step] / pivot;
#pragma GCC unroll 2
      for (int64_t at = step + 1; at < count; ++at) x[at] = multiply_add(-weight, top[at], x[at]);
    }
  }

  // Makes a leaf's swaps in other columns.
  void swap_rows(int64_t first, int64_t count, int64_t begin, int64_t end) const {
    using V = Reals<T>;
    const int64_t reals = (end - begin) * kParts<T>;
    for (int64_t row = first; row < first + count; ++row) {
      if (pivots[row] - 1 == row) continue;
      auto* const upper = reinterpret_cast<RealOf<T>*>(&a(row, 0) + begin);
      auto* const lower = reinterpret_cast<RealOf<T>*>(&a(pivots[row] - 1, 0) + begin);
      for (int64_t at = 0; at < reals; at += kLanesOf<V>) {
        const V x = load_part<V>(upper + at, reals - at), y = load_part<V>(lower + at, reals - at);
        store_part(upper + at, y, reals - at), store_part(lower + at, x, reals - at);
      }
    }
  }

  const Workers& workers;
  Matrix<T> a;
  int64_t rows, columns;
  int32_t* pivots;
  std::byte* work;
  int32_t status = 0;
};

template <class T>
class LuStep final : public BatchStep {
 public:
  explicit LuStep(const plan::Lu& record)
      : factors_(record.factors, 2),
        pivots_(record.pivots, 1),
        status_(record.status, 0),
        order_(record.order, 1),
        a_(record.a, 2) {
    const int64_t rows = a_.rows, columns = a_.columns, steps = std::min(rows, columns);
    factors_.require_like(a_, a_.type(), rows, columns);
    pivots_.require_like(a_, Type::s32, 1, steps);
    status_.require_like(a_, Type::s32, 1, 1);
    order_.require_like(a_, Type::s32, 1, rows);
    require(record.factors.is_contiguous() && record.pivots.is_contiguous() &&
                record.order.is_contiguous(),
            "a matrix step's result is not dense");
    prepare(suits_lanes(a_, rows, columns), {&a_, &factors_},
            {0.5 * rows * columns * (steps + 8) * kParts<T> * kParts<T>,
             (rows * columns * kParts<T> + steps + rows) * kVectorBytes,
             Panel<T>::bytes(rows, std::min(columns, kLeaf))});
  }

 private:
  void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const override {
    using Real = RealOf<T>;
    Number<T>* const a = reinterpret_cast<Number<T>*>(scratch);
    Integers<T>* const order = reinterpret_cast<Integers<T>*>(a + a_.rows * a_.columns);
    Integers<T>* const pivots = order + a_.rows;
    a_.load_lanes<Real>(frame, first, a);
    const Integers<T> status = factor_lanes(a, a_.rows, a_.columns, pivots, order);
    factors_.store_lanes<Real>(frame, first, a);
    pivots_.store_integers<Real>(frame, first, pivots);
    status_.store_integers<Real>(frame, first, &status);
    order_.store_integers<Real>(frame, first, order);
  }

  void run_one(const Frame& frame, const Workers& workers, int64_t index,
               std::byte* work) const override {
    const int64_t rows = a_.rows, columns = a_.columns, steps = pivots_.columns;
    const Matrix<T> a = factors_.at<T>(frame, index);
    int32_t* const pivots = pivots_.at<int32_t>(frame, index).first;
    copy_shared(workers, a, a_.at<T>(frame, index), rows, columns);
    LargeLu<T> lu{workers, a, rows, columns, pivots, work};
    lu.factor(0, steps);
    solve_lower(workers, a, a.from(0, steps), steps, columns - steps, {false, true});
    *status_.at<int32_t>(frame, index).first = lu.status;
    int32_t* const order = order_.at<int32_t>(frame, index).first;
    std::iota(order, order + rows, 0);
    for (int64_t row = 0; row < steps; ++row) std::swap(order[row], order[pivots[row] - 1]);
  }

  Batch factors_, pivots_, status_, order_, a_;
};

const bool registered = register_for_each_type<LuStep, plan::Lu>();

}  // namespace
}  // namespace hlite::linalg
