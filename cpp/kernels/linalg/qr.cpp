// QR factors as LAPACK gives them: R on and above the diagonal, and the reflectors of Q below it.
#include "kernels/linalg/batch.h"
#include "kernels/linalg/panel.h"
#include "kernels/linalg/reflectors.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

template <class N>
void factor_lanes(N* a, int64_t rows, int64_t columns, N* taus) {
  using V = RealsOf<N>;
  for (int64_t step = 0; step < std::min(rows, columns); ++step) {
    N* const head = a + step * columns + step;
    const int64_t end = (rows - step) * columns;
    V tail{};
    for (int64_t at = columns; at < end; at += columns) tail += magnitude(head[at]);
    const Reflector<N> reflector(*head, tail, [&](V scale) {
      V sum{};
      for (int64_t at = columns; at < end; at += columns) sum = add_square(sum, head[at] * scale);
      return sum;
    });
    *head = reflector.beta, taus[step] = reflector.tau;
    for (int64_t at = columns; at < end; at += columns)
      head[at] = reflector.vector_element(head[at]);
    reflect_lanes(head + 1, columns, head, columns, conjugate(reflector.tau), rows - step,
                  columns - step - 1);
  }
}

// Applies a reflector to kColumns columns of bands that are kLeaf apart. `v` has one vector a band.
template <int kColumns, class N>
HLITE_INLINE void reflect_bands(N* c, const N* v, int64_t bands, N tau) {
  N weights[kColumns] = {};
  for (int64_t band = 0; band < bands; ++band) {
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) {
      weights[i] = multiply_add(conjugate(v[band]), c[band * kLeaf + i], weights[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; ++i) weights[i] = -tau * sum_of_lanes(weights[i]);
  for (int64_t band = 0; band < bands; ++band) {
    const N element = v[band];
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) {
      c[band * kLeaf + i] = multiply_add(element, weights[i], c[band * kLeaf + i]);
    }
  }
}

template <class T>
void factor_leaf(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns, T* taus,
                 std::byte* work) {
  using N = Number<T>;
  using V = Reals<T>;
  constexpr int kAtOnce = 4 / kParts<T>;
  const Panel<T> panel(work, a, rows, columns);
  N* const v = reinterpret_cast<N*>(work + Panel<T>::bytes(rows));
  for (int64_t step = 0; step < columns; ++step) {
    if (rows > 1 << 16) workers.check_stop();
    const int64_t first = step / panel.kBandRows, bands = panel.band_count() - first;
    N* const column = panel.band(first) + step;
    const Integers<T> below = panel.rows_of(first) - splat<Integers<T>>(step);
    v[0] = choose(below > 0, column[0], N{});
    V tail = magnitude(v[0]);
    for (int64_t band = 1; band < bands; ++band) tail += magnitude(v[band] = column[band * kLeaf]);
    const Reflector<N> reflector(panel.element(step, step), sum_of_lanes(tail), [&](V scale) {
      V sum{};
      for (int64_t band = 0; band < bands; ++band) sum = add_square(sum, v[band] * scale);
      return sum_of_lanes(sum);
    });
    taus[step] = lane_of<T>(reflector.tau, 0);
    for (int64_t band = 1; band < bands; ++band) {
      column[band * kLeaf] = v[band] = reflector.vector_element(v[band]);
    }
    const N top = reflector.vector_element(v[0]);
    column[0] = choose(below > 0, top, choose(below == 0, reflector.beta, column[0]));
    v[0] = choose(below == 0, repeated(T(1)), top);
    const N tau = conjugate(reflector.tau);
    int64_t at = 1;
    for (; step + at + kAtOnce <= columns; at += kAtOnce)
      reflect_bands<kAtOnce>(column + at, v, bands, tau);
    for (; step + at < columns; ++at) reflect_bands<1>(column + at, v, bands, tau);
  }
  panel.write_back();
}

// There are no more columns than rows.
template <class T>
void factor_by_parts(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns, T* taus,
                     std::byte* work) {
  while (columns > kLeaf) {
    const int64_t part = std::min(first_half(columns), 4 * kLeaf);
    factor_by_parts(workers, a, rows, part, taus, work);
    reflect<T>(workers, {a, {taus, 0}, rows, part}, Reflection::by_adjoint, a.from(0, part),
               columns - part, work);
    a = a.from(part, part), rows -= part, columns -= part, taus += part;
  }
  factor_leaf(workers, a, rows, columns, taus, work);
}

template <class T>
class QrStep final : public BatchStep {
 public:
  explicit QrStep(const plan::Qr& record)
      : factors_(record.factors, 2), taus_(record.taus, 1), a_(record.a, 2) {
    const int64_t rows = a_.rows, columns = a_.columns, steps = std::min(rows, columns);
    factors_.require_like(a_, a_.type(), rows, columns);
    taus_.require_like(a_, a_.type(), 1, steps);
    require(record.factors.is_contiguous() && record.taus.is_contiguous(),
            "a matrix step's result is not dense");
    prepare(suits_lanes(a_, rows, columns), {&a_, &factors_, &taus_},
            {1.0 * rows * columns * (steps + 8) * kParts<T> * kParts<T>,
             (rows * columns + steps) * int64_t{sizeof(Number<T>)},
             std::max(Panel<T>::bytes(rows) / kLeaf * (kLeaf + 1),
                      reflection_bytes<T>(rows, columns))});
  }

 private:
  void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const override {
    Number<T>*const a = reinterpret_cast<Number<T>*>(scratch), *const taus =
                                                                   a + a_.rows * a_.columns;
    a_.load_lanes<RealOf<T>>(frame, first, a);
    factor_lanes(a, a_.rows, a_.columns, taus);
    factors_.store_lanes<RealOf<T>>(frame, first, a);
    taus_.store_lanes<RealOf<T>>(frame, first, taus);
  }

  void run_one(const Frame& frame, const Workers& workers, int64_t index,
               std::byte* work) const override {
    const int64_t rows = a_.rows, columns = a_.columns, steps = taus_.columns;
    const Matrix<T> a = factors_.at<T>(frame, index), taus = taus_.at<T>(frame, index);
    copy_shared(workers, a, a_.at<T>(frame, index), rows, columns);
    factor_by_parts(workers, a, rows, steps, taus.first, work);
    reflect<T>(workers, {a, taus, rows, steps}, Reflection::by_adjoint, a.from(0, steps),
               columns - steps, work);
  }

  Batch factors_, taus_, a_;
};

const bool registered = register_for_each_type<QrStep, plan::Qr>();

}  // namespace
}  // namespace hlite::linalg
