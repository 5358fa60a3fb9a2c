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

// Applies a reflector to kColumns columns of `bands` vectors. The first of v's is `top`.
template <int kColumns, class N>
void reflect_bands(N* c, int64_t stride, N top, const N* v, int64_t bands, N tau) {
  N weights[kColumns];
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; ++i) weights[i] = conjugate(top) * c[i * stride];
  for (int64_t band = 1; band < bands; ++band) {
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) {
      weights[i] = multiply_add(conjugate(v[band]), c[i * stride + band], weights[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; ++i) weights[i] = -tau * sum_of_lanes(weights[i]);
  for (int64_t band = 0; band < bands; ++band) {
    const N element = band == 0 ? top : v[band];
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) {
      c[i * stride + band] = multiply_add(element, weights[i], c[i * stride + band]);
    }
  }
}

template <class T, class N = Number<T>>
void factor_leaf(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns, T* taus,
                 std::byte* work) {
  using V = RealsOf<N>;
  using I = math::Signed<V>;
  const Panel<T, true> panel(work, a, rows, columns);
  const int64_t stride = panel.band_count();
  for (int64_t step = 0; step < columns; ++step) {
    const int64_t first = step / panel.kBandRows, bands = stride - first;
    N* const v = panel.at(first, step);
    const I below = panel.rows_of(first) - splat<I>(step);
    N top = choose(below > 0, v[0], N{});
    V tail = magnitude(top);
    for (int64_t band = 1; band < bands; ++band) tail += magnitude(v[band]);
    const Reflector<N> reflector(panel.element(step, step), sum_of_lanes(tail), [&](V scale) {
      V sum = add_square(V{}, top * scale);
      for (int64_t band = 1; band < bands; ++band) sum = add_square(sum, v[band] * scale);
      return sum_of_lanes(sum);
    });
    taus[step] = lane_of<T>(reflector.tau, 0);
    for (int64_t band = 1; band < bands; ++band) v[band] = reflector.vector_element(v[band]);
    top = reflector.vector_element(top);
    v[0] = choose(below > 0, top, choose(below == 0, reflector.beta, v[0]));
    top = choose(below == 0, repeated(T(1)), top);
    const N tau = conjugate(reflector.tau);
    const int64_t at_once = 4 / kParts<T>, later = columns - step - 1;
    const auto reflect_some = [&](int64_t begin, int64_t end, const Workers&) {
      for (int64_t at = begin * at_once; at < std::min(end * at_once, later);) {
        const bool is_whole = at + at_once <= later;
        (is_whole ? reflect_bands<4 / kParts<T>, N>
                  : reflect_bands<1, N>)(v + (1 + at) * stride, stride, top, v, bands, tau);
        at += is_whole ? at_once : 1;
      }
    };
    workers.share(ceil_div(later, at_once), 3.0 * bands * kParts<T>, reflect_some);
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
             std::max(Panel<T>::bytes(rows, columns), reflection_bytes<T>(rows, columns, steps))});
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
