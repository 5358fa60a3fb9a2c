// QR factors as LAPACK gives them: R on and above the diagonal, and the reflectors of Q below it.
#include "kernels/linalg/batch.h"
#include "kernels/linalg/columns.h"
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

// Turns column `step` into its reflector, and returns the tau.
template <class T, class N = Number<T>>
T make_reflector(const Panel<T, true>& panel, int64_t step) {
  using V = RealsOf<N>;
  using I = math::Signed<V>;
  const int64_t first = step / panel.kBandRows, bands = panel.band_count() - first;
  N* const v = panel.at(first, step);
  const I below = panel.rows_of(first) - splat<I>(step);
  const N top = choose(below > 0, v[0], N{});
  V tail = magnitude(top);
  for (int64_t band = 1; band < bands; ++band) tail += magnitude(v[band]);
  const Reflector<N> reflector(panel.element(step, step), sum_of_lanes(tail), [&](V scale) {
    V sum = add_square(V{}, top * scale);
    for (int64_t band = 1; band < bands; ++band) sum = add_square(sum, v[band] * scale);
    return sum_of_lanes(sum);
  });
  for (int64_t band = 1; band < bands; ++band) v[band] = reflector.vector_element(v[band]);
  v[0] = choose(below > 0, reflector.vector_element(top), choose(below == 0, reflector.beta, v[0]));
  return lane_of<T>(reflector.tau, 0);
}

// Each group of columns takes all the earlier reflections while it is in cache.
template <class T>
void factor_leaf(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns, T* taus,
                 std::byte* work) {
  const Panel<T, true> panel(work, a, rows, columns);
  for (int64_t begin = 0; begin < columns; begin += kColumnGroup<T>) {
    if (rows > 1 << 14) workers.check_stop();
    const int64_t end = std::min(begin + kColumnGroup<T>, columns);
    for (int64_t step = 0; step < end; ++step) {
      if (step >= begin) taus[step] = make_reflector(panel, step);
      reflect_panel(panel, std::max(begin, step + 1), end, panel, step, conjugate_of(taus[step]));
    }
  }
  panel.write_back();
}

// There are no more columns than rows.
template <class T>
void factor_by_parts(const Workers& workers, Matrix<T> a, int64_t rows, int64_t columns, T* taus,
                     std::byte* work) {
  while (columns > kLeaf && !is_narrow<T>(rows, columns)) {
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
             std::max({Panel<T>::bytes(rows, std::min(columns, kLeaf)),
                       Panel<T>::bytes(std::min(rows, kLongestNarrowColumn<T>),
                                       std::min(columns, kWidestPanel)),
                       reflection_bytes<T>(rows, columns, steps)})});
  }

 private:
  void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const override {
    Number<T>* const a = reinterpret_cast<Number<T>*>(scratch);
    Number<T>* const taus = a + a_.rows * a_.columns;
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
