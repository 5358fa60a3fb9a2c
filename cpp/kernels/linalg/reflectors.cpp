#include "kernels/linalg/reflectors.h"

#include "kernels/linalg/batch.h"
#include "kernels/linalg/columns.h"
#include "kernels/linalg/product.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

int64_t block_size(int64_t columns) { return columns < 96 ? 16 : columns < 768 ? 32 : 64; }

template <int kColumns, class N>
HLITE_INLINE void reflect_columns(N* c, int64_t c_stride, const N* v, int64_t v_stride, N tau,
                                  int64_t rows) {
  N weights[kColumns];
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; ++i) weights[i] = c[i];
  for (int64_t row = 1; row < rows; ++row) {
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) {
      weights[i] = multiply_add(conjugate(v[row * v_stride]), c[row * c_stride + i], weights[i]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kColumns; ++i) c[i] = c[i] + (weights[i] = -tau * weights[i]);
  for (int64_t row = 1; row < rows; ++row) {
    const N element = v[row * v_stride];
#pragma GCC unroll 4
    for (int i = 0; i < kColumns; ++i) {
      c[row * c_stride + i] = multiply_add(element, weights[i], c[row * c_stride + i]);
    }
  }
}

// Applied one after another, reflector j would subtract v(j) w(j), where w(j) is its tau times
// adjoint(v(j)) (c - the sum of the earlier v w). That is a triangular system for all the w.
template <class T>
void reflect_block(const Workers& workers, const Reflectors<T>& q, bool is_adjoint, Matrix<T> c,
                   int64_t columns, T* work) {
  const int64_t rows = q.rows, count = q.count;
  const Matrix<T> v{work, count}, system{work + rows * count, count};
  T* const all_weights = system.first + count * count;
  copy_shared(workers, v, q.vectors, rows, count);
  for (int64_t row = 0; row < count; ++row) {
    clear(&v(row, row), count - row);
    v(row, row) = 1;
  }
  // target = taus * adjoint(v) x.
  const auto project = [&](const Workers& own, Matrix<T> target, Matrix<T> x, int64_t width) {
    clear(target.first, count * width);
    subtract_product(own, target, v.transposed(), x, {count, width, rows, true});
    for (int64_t row = 0; row < count; ++row) {
      const Number<T> tau = -repeated(q.taus(0, row)), weight = is_adjoint ? conjugate(tau) : tau;
      for (int64_t at = 0; at < width; at += kNumberLanes<T>) {
        T* const place = &target(row, at);
        store_numbers(place, load_numbers(place, width - at) * weight, width - at);
      }
    }
  };
  project(workers, system, v, count);
  const auto reflect_some = [&](const Workers& own, int64_t first, int64_t width) {
    const Matrix<T> weights{all_weights + first * count, width};
    project(own, weights, c.from(0, first), width);
    solve_lower(own, is_adjoint ? system : system.upside_down(count).mirrored(count),
                is_adjoint ? weights : weights.upside_down(count), count, width, {false, true});
    subtract_product(own, c.from(0, first), v, weights, {rows, width, count});
  };
  for_column_blocks<T>(workers, columns, 2.0 * rows * count, reflect_some);
}

template <class T>
void reflect_narrow(const Workers& workers, const Reflectors<T>& q, Reflection how, Matrix<T> c,
                    int64_t columns, std::byte* work) {
  const Panel<T, true> vectors(work, q.vectors, q.rows, q.count);
  const Panel<T, true> panel(work + Panel<T>::bytes(q.rows, q.count), c, q.rows, columns);
  const auto reflect_groups = [&](int64_t first, int64_t last, const Workers&) {
    for (int64_t group = first; group < last; ++group) {
      const int64_t begin = group * kColumnGroup<T>,
                    end = std::min(begin + kColumnGroup<T>, columns);
      const int64_t count = how == Reflection::forming_q ? std::min(q.count, end) : q.count;
      for (int64_t turn = 0; turn < count; ++turn) {
        const int64_t step = how == Reflection::by_adjoint ? turn : count - 1 - turn;
        const T tau = q.taus(0, step);
        reflect_panel(panel, begin, end, vectors, step,
                      how == Reflection::by_adjoint ? conjugate_of(tau) : tau);
      }
    }
  };
  workers.share(ceil_div(columns, kColumnGroup<T>), 2.0 * panel.band_count() * q.count,
                reflect_groups);
  panel.write_back();
}

template <class T>
class ReflectStep final : public BatchStep {
 public:
  explicit ReflectStep(const plan::Reflect& record)
      : out_(record.out, 2),
        vectors_(record.a, 2),
        taus_(record.taus, 1),
        c_(record.c.value_or(record.out), 2),
        how_(!record.c           ? Reflection::forming_q
             : record.is_adjoint ? Reflection::by_adjoint
                                 : Reflection::by_q) {
    const int64_t rows = out_.rows, columns = out_.columns, count = taus_.columns;
    vectors_.require_like(out_, out_.type(), rows, count);
    taus_.require_like(out_, out_.type(), 1, count);
    c_.require_like(out_, out_.type(), rows, columns);
    require(count > 0 && count <= rows && (record.c || count <= columns),
            "the number of reflectors does not fit their matrix");
    require(record.out.is_contiguous(), "a matrix step's result is not dense");
    prepare(suits_lanes(out_, rows, std::max(columns, count)), {&out_, &vectors_, &taus_, &c_},
            {1.5 * rows * columns * count * kParts<T> * kParts<T>,
             (rows * (columns + count) + count) * int64_t{sizeof(Number<T>)},
             reflection_bytes<T>(rows, columns, count)});
  }

 private:
  void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const override {
    using N = Number<T>;
    const int64_t rows = out_.rows, columns = out_.columns, count = taus_.columns;
    N *const c = reinterpret_cast<N*>(scratch), *const v = c + rows * columns;
    N* const taus = v + rows * count;
    vectors_.load_lanes<RealOf<T>>(frame, first, v);
    taus_.load_lanes<RealOf<T>>(frame, first, taus);
    if (how_ == Reflection::forming_q) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t at = 0; at < columns; ++at) c[row * columns + at] = repeated(T(at == row));
      }
    } else {
      c_.load_lanes<RealOf<T>>(frame, first, c);
    }
    const bool is_adjoint = how_ == Reflection::by_adjoint;
    for (int64_t turn = 0; turn < count; ++turn) {
      const int64_t at = is_adjoint ? turn : count - 1 - turn;
      const int64_t skipped = how_ == Reflection::forming_q ? at : 0;
      reflect_lanes(c + at * columns + skipped, columns, v + at * count + at, count,
                    is_adjoint ? conjugate(taus[at]) : taus[at], rows - at, columns - skipped);
    }
    out_.store_lanes<RealOf<T>>(frame, first, c);
  }

  void run_one(const Frame& frame, const Workers& workers, int64_t index,
               std::byte* work) const override {
    const int64_t rows = out_.rows, columns = out_.columns;
    const Matrix<T> out = out_.at<T>(frame, index);
    if (how_ == Reflection::forming_q) {
      T zero{};
      copy_shared(workers, out, {&zero, 0, 0}, rows, columns);
      for (int64_t at = 0; at < std::min(rows, columns); ++at) out(at, at) = 1;
    } else {
      copy_shared(workers, out, c_.at<T>(frame, index), rows, columns);
    }
    reflect<T>(workers,
               {vectors_.at<T>(frame, index), taus_.at<T>(frame, index), rows, taus_.columns}, how_,
               out, columns, work);
  }

  Batch out_, vectors_, taus_, c_;
  Reflection how_;
};

const bool registered = register_for_each_type<ReflectStep, plan::Reflect>();

}  // namespace

template <class N>
void reflect_lanes(N* c, int64_t c_stride, const N* v, int64_t v_stride, N tau, int64_t rows,
                   int64_t columns) {
  constexpr int kAtOnce = kIsSplit<N> ? 2 : 4;
  int64_t column = 0;
  for (; column + kAtOnce <= columns; column += kAtOnce) {
    reflect_columns<kAtOnce>(c + column, c_stride, v, v_stride, tau, rows);
  }
  for (; column < columns; ++column)
    reflect_columns<1>(c + column, c_stride, v, v_stride, tau, rows);
}

template <class T>
int64_t reflection_bytes(int64_t rows, int64_t columns, int64_t count) {
  const int64_t block = std::min(block_size(columns), count);
  const int64_t panels = std::min(columns, kWidestPanel) + std::min(count, kWidestPanel);
  return std::max<int64_t>(block * (rows + block + columns) * sizeof(T),
                           Panel<T>::bytes(std::min(rows, kLongestNarrowColumn<T>), panels));
}

template <class T>
void reflect(const Workers& workers, const Reflectors<T>& q, Reflection how, Matrix<T> c,
             int64_t columns, std::byte* work) {
  if (columns == 0) return;
  if (q.vectors.column_stride == 1 && is_narrow<T>(q.rows, std::max(columns, q.count))) {
    return reflect_narrow(workers, q, how, c, columns, work);
  }
  const int64_t size = block_size(columns), blocks = ceil_div(q.count, size);
  const bool is_adjoint = how == Reflection::by_adjoint;
  for (int64_t turn = 0; turn < blocks; ++turn) {
    const int64_t first = (is_adjoint ? turn : blocks - 1 - turn) * size;
    const int64_t skipped = how == Reflection::forming_q ? first : 0;
    const Reflectors<T> block{q.vectors.from(first, first), q.taus.from(0, first), q.rows - first,
                              std::min(size, q.count - first)};
    reflect_block(workers, block, is_adjoint, c.from(first, skipped), columns - skipped,
                  reinterpret_cast<T*>(work));
  }
}

#define HLITE_DECLARE(T)                                                                          \
  template void reflect_lanes(Number<T>*, int64_t, const Number<T>*, int64_t, Number<T>, int64_t, \
                              int64_t);                                                           \
  template int64_t reflection_bytes<T>(int64_t, int64_t, int64_t);                                \
  template void reflect(const Workers&, const Reflectors<T>&, Reflection, Matrix<T>, int64_t,     \
                        std::byte*);
HLITE_FOR_EACH_MATRIX_TYPE(HLITE_DECLARE)

}  // namespace hlite::linalg
