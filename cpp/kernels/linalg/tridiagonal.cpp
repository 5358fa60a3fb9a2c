// Tridiagonal systems, by elimination with partial pivoting.
#include "kernels/linalg/batch.h"
#include "kernels/linalg/numbers.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

// Rows of x have `columns` elements. Each diagonal has `size`, of which below[0] and
// above[size - 1] lie outside the matrix. All are overwritten.
template <class N>
struct System {
  using V = RealsOf<N>;

  System(std::byte* memory, int64_t size, int64_t columns)
      : size(size),
        columns(columns),
        below(reinterpret_cast<N*>(memory)),
        diagonal(below + size),
        above(diagonal + size),
        x(above + size) {}

  // Returns which lanes met a pivot of zero.
  auto solve(bool perturbs) const {
    eliminate();
    if (perturbs) enlarge_pivots();
    math::Signed<V> is_singular{};
    for (int64_t row = size - 1; row >= 0; --row) {
      is_singular |= magnitude(diagonal[row]) == 0;
      const Divisor<N> pivot(diagonal[row]);
      for (N* at = x + row * columns; at < x + (row + 1) * columns; ++at) {
        N value = *at;
        if (row + 2 < size) value = multiply_add(-below[row], at[2 * columns], value);
        if (row + 1 < size) value = multiply_add(-above[row], at[columns], value);
        *at = value / pivot;
      }
    }
    return -is_singular;
  }

  // Leaves the upper factor's three diagonals in `diagonal`, `above` and `below`.
  void eliminate() const {
    above[size - 1] = N{};
    N first = diagonal[0], second = above[0];
    for (int64_t row = 0; row + 1 < size; ++row) {
      N third{}, lower[] = {below[row + 1], diagonal[row + 1], above[row + 1]};
      const auto swaps = magnitude(first) < magnitude(lower[0]);
      swap_where(swaps, first, lower[0]), swap_where(swaps, second, lower[1]);
      swap_where(swaps, third, lower[2]);
      diagonal[row] = first, above[row] = second, below[row] = third;
      const N weight = choose(magnitude(lower[0]) == 0, N{}, -lower[0] / Divisor<N>(first));
      first = multiply_add(weight, second, lower[1]);
      second = multiply_add(weight, third, lower[2]);
      for (N* at = x + row * columns; at < x + (row + 1) * columns; ++at) {
        N upper = *at, next = at[columns];
        swap_where(swaps, upper, next);
        *at = upper, at[columns] = multiply_add(weight, upper, next);
      }
    }
    diagonal[size - 1] = first, below[size - 1] = N{};
  }

  // Inverse iteration solves singular systems on purpose.
  void enlarge_pivots() const {
    using Limits = math::Limits<V>;
    V largest = splat<V>(Limits::min() / Limits::epsilon() / Limits::epsilon());
    for (const N* at = below; at < x; ++at)
      largest = magnitude(*at) > largest ? magnitude(*at) : largest;
    const V least = largest * Limits::epsilon();
    for (N* pivot = diagonal; pivot < above; ++pivot) {
      const N enlarged = from_parts<N>(real_part(*pivot) < 0 ? -least : least);
      *pivot = choose(magnitude(*pivot) < least, enlarged, *pivot);
    }
  }

  int64_t size, columns;
  N *below, *diagonal, *above, *x;
};

template <class T>
class TridiagonalStep final : public BatchStep {
 public:
  explicit TridiagonalStep(const plan::TridiagonalSolve& record)
      : x_(record.x, 2),
        status_(record.status, 0),
        below_(record.below, 1),
        diagonal_(record.a, 1),
        above_(record.above, 1),
        b_(record.b, 2),
        perturbs_(record.perturbs) {
    const int64_t size = x_.rows, columns = x_.columns, elements = size * (3 + columns);
    for (const Batch* each : {&below_, &diagonal_, &above_})
      each->require_like(x_, x_.type(), 1, size);
    b_.require_like(x_, x_.type(), size, columns);
    status_.require_like(x_, Type::s32, 1, 1);
    prepare(x_.count > 1 && elements <= 1 << 16, {&x_, &below_, &diagonal_, &above_, &b_},
            {8.0 * elements * kNumberLanes<T>, elements * int64_t{sizeof(Number<T>)},
             elements * int64_t{sizeof(T)}});
  }

 private:
  void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const override {
    using Real = RealOf<T>;
    const System<Number<T>> system(scratch, x_.rows, x_.columns);
    below_.load_lanes<Real>(frame, first, system.below);
    diagonal_.load_lanes<Real>(frame, first, system.diagonal);
    above_.load_lanes<Real>(frame, first, system.above);
    b_.load_lanes<Real>(frame, first, system.x);
    const Integers<T> status = system.solve(perturbs_);
    x_.store_lanes<Real>(frame, first, system.x);
    status_.store_integers<Real>(frame, first, &status);
  }

  // A vector of one lane is laid out as a number is.
  void run_one(const Frame& frame, const Workers&, int64_t index, std::byte* work) const override {
    const int64_t size = x_.rows, columns = x_.columns;
    const System<Number<T, 1>> system(work, size, columns);
    const auto matrix = [&](Number<T, 1>* first) {
      return Matrix<T>{reinterpret_cast<T*>(first), columns};
    };
    copy(matrix(system.below), below_.at<T>(frame, index), 1, size);
    copy(matrix(system.diagonal), diagonal_.at<T>(frame, index), 1, size);
    copy(matrix(system.above), above_.at<T>(frame, index), 1, size);
    copy(matrix(system.x), b_.at<T>(frame, index), size, columns);
    *status_.at<int32_t>(frame, index).first = system.solve(perturbs_)[0];
    copy(x_.at<T>(frame, index), matrix(system.x), size, columns);
  }

  Batch x_, status_, below_, diagonal_, above_, b_;
  bool perturbs_;
};

const bool registered = register_for_each_type<TridiagonalStep, plan::TridiagonalSolve>();

}  // namespace
}  // namespace hlite::linalg
