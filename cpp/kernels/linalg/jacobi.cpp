// Eigenvalues and singular values of small matrices, by Jacobi's rotations. A lane that needs no
// rotation gets the identity, so its result does not depend on how long its neighbours take.
#include "kernels/linalg/batch.h"
#include "kernels/linalg/numbers.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

constexpr int kMostSweeps = 40;
constexpr int64_t kMostElements = 1 << 12;

// Makes the Hermitian matrix (first, coupling; conj(coupling), second) diagonal, where `turns`.
template <class N>
struct Rotation {
  using V = RealsOf<N>;

  HLITE_INLINE Rotation(math::Signed<V> turns, V first, V second, N coupling) {
    const V gap = (second - first) / 2, square = add_square(V{}, coupling);
    const V root = math::sqrt(multiply_add(gap, gap, square)), sum = root + math::abs(gap);
    const V inverse = turns ? 1 / math::flip_sign(sum, gap) : V{};
    shift = square * inverse;
    cosine = turns ? math::sqrt(sum / (2 * root)) : splat<V>(1);
    sine = coupling * (inverse * cosine);
  }

  // For the elements of one row in the two columns.
  HLITE_INLINE void apply(N& x, N& y) const {
    const N old_x = x, old_y = y;
    x = multiply_add(-old_y, conjugate(sine), old_x * cosine);
    y = multiply_add(old_x, sine, old_y * cosine);
  }

  V cosine, shift;  // The first eigenvalue falls by `shift`, and the second rises by it.
  N sine;
};

// Calls rotate(p, q) for p < q until none of a sweep's calls did anything. Neighbouring calls have
// no index in common, so that their long chains of divisions and roots overlap.
template <class Rotate>
HLITE_INLINE void sweep(int64_t size, Rotate rotate) {
  for (int sweeps = 0, rotated = 1; rotated && sweeps < kMostSweeps; ++sweeps) {
    rotated = 0;
    for (int64_t sum = 1; sum <= 2 * size - 3; ++sum) {
      for (int64_t q = std::min(sum, size - 1); 2 * q > sum; --q) rotated |= rotate(sum - q, q);
    }
  }
}

// Reads the lower triangle of `a`.
template <class N, class V>
void find_eigenvalues(N* a, int64_t size, V* values) {
  using Limits = math::Limits<V>;
  for (int64_t row = 0; row < size; ++row) values[row] = real_part(a[row * size + row]);
  sweep(size, [=](int64_t p, int64_t q) __attribute__((always_inline)) {
    const N coupling = conjugate(a[q * size + p]);
    const V negligible =
        math::abs(values[p] * values[q]) * (Limits::epsilon() * Limits::epsilon() / 4);
    const auto turns = add_square(V{}, coupling) > negligible + Limits::min() / Limits::epsilon();
    if (!any(turns)) return false;
    const Rotation<N> rotation(turns, values[p], values[q], coupling);
    values[p] -= rotation.shift, values[q] += rotation.shift;
    a[q * size + p] = choose(turns, N{}, a[q * size + p]);
    for (int64_t k = 0; k < q; ++k) {
      if (k == p) continue;
      N &in_p = k < p ? a[p * size + k] : a[k * size + p], &in_q = a[q * size + k];
      N x = k < p ? conjugate(in_p) : in_p, y = conjugate(in_q);
      rotation.apply(x, y);
      in_p = k < p ? conjugate(x) : x, in_q = conjugate(y);
    }
    for (int64_t k = q + 1; k < size; ++k) rotation.apply(a[k * size + p], a[k * size + q]);
    return true;
  });
}

// Turns the rows until they are orthogonal. Their lengths are then the singular values.
template <class N, class V>
void find_singular_values(N* a, int64_t rows, int64_t columns, V* values) {
  using Limits = math::Limits<V>;
  const ElementOf<V> tolerance = Limits::epsilon() * Limits::epsilon() * columns;
  sweep(rows, [=](int64_t p, int64_t q) __attribute__((always_inline)) {
    N *const x = a + p * columns, *const y = a + q * columns, coupling{};
    V first{}, second{};
    for (int64_t at = 0; at < columns; ++at) {
      first = add_square(first, x[at]), second = add_square(second, y[at]);
      coupling = multiply_add(conjugate(x[at]), y[at], coupling);
    }
    const auto turns =
        add_square(V{}, coupling) > first * second * tolerance + Limits::min() / Limits::epsilon();
    if (!any(turns)) return false;
    const Rotation<N> rotation(turns, first, second, coupling);
    for (int64_t at = 0; at < columns; ++at) rotation.apply(x[at], y[at]);
    return true;
  });
  for (int64_t row = 0; row < rows; ++row, a += columns) {
    V size{}, squares{};
    for (int64_t at = 0; at < columns; ++at) size += magnitude(a[at]);
    const Unit<V> unit(size);
    for (int64_t at = 0; at < columns; ++at) squares = add_square(squares, a[at] * unit.reciprocal);
    values[row] = math::sqrt(squares) * unit.value;
  }
}

template <class T>
class SpectrumStep final : public BatchStep {
 public:
  explicit SpectrumStep(const plan::Spectrum& record)
      : values_(record.values, 1),
        status_(record.status, 0),
        a_(record.a, 2),
        is_singular_(record.is_singular) {
    const int64_t rows = a_.rows, columns = a_.columns;
    values_.require_like(a_, a_.real_type(), 1, rows);
    status_.require_like(a_, Type::s32, 1, 1);
    require((is_singular_ ? rows <= columns : rows == columns) && rows * columns <= kMostElements,
            "a matrix does not suit Jacobi's method");
    prepare(true, {&a_, &values_},
            {6.0 * rows * rows * (3 * columns * kParts<T> + 30),
             (rows * columns * kParts<T> + rows) * kVectorBytes, 0});
  }

 private:
  using N = Number<T>;
  using V = Reals<T>;

  void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const override {
    const int64_t rows = a_.rows, columns = a_.columns;
    N* const a = reinterpret_cast<N*>(scratch);
    V* const values = reinterpret_cast<V*>(a + rows * columns);
    a_.load_lanes<RealOf<T>>(frame, first, a);
    const V unit = normalize(a);
    is_singular_ ? find_singular_values(a, rows, columns, values)
                 : find_eigenvalues(a, rows, values);
    for (int64_t sorted = 1; sorted < rows; ++sorted) {
      for (V* at = values + sorted; at > values; --at) {
        swap_where(is_singular_ ? at[0] > at[-1] : at[0] < at[-1], at[0], at[-1]);
      }
    }
    for (int64_t at = 0; at < rows; ++at) values[at] = values[at] / kHeadroom * unit;
    values_.store_lanes<RealOf<T>>(frame, first, values);
    const Integers<T> status = -(unit != unit);
    status_.store_integers<RealOf<T>>(frame, first, &status);
  }

  // Scales the elements that are read to about kHeadroom, and returns what to multiply by once that
  // is divided out. That is NaN for a matrix that is not finite, which becomes zero.
  V normalize(N* a) const {
    const int64_t rows = a_.rows, columns = a_.columns;
    V largest{}, poison{};
    for (int64_t row = 0; row < rows; ++row) {
      N* const line = a + row * columns;
      if (!is_singular_) {
        line[row] = from_parts<N>(real_part(line[row]));
        for (int64_t at = row + 1; at < columns; ++at) line[at] = N{};
      }
      for (int64_t at = 0; at < columns; ++at) {
        poison += magnitude(line[at] - line[at]);
        largest = magnitude(line[at]) > largest ? magnitude(line[at]) : largest;
      }
    }
    const Unit<V> unit(largest);
    for (N* at = a; at < a + rows * columns; ++at) {
      *at = choose(poison == 0, *at * unit.reciprocal * splat<V>(kHeadroom), N{});
    }
    return unit.value + poison;
  }

  // Sums of fourth powers still fit, and small elements keep more of theirs.
  static constexpr RealOf<T> kHeadroom = sizeof(RealOf<T>) == 4 ? 0x1p20 : 0x1p240;

  Batch values_, status_, a_;
  bool is_singular_;
};

const bool registered = register_for_each_type<SpectrumStep, plan::Spectrum>();

}  // namespace
}  // namespace hlite::linalg
