#include "kernels/fft/line.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "runtime/view.h"

namespace hlite::fft {
namespace {

constexpr int64_t kLongestWithAllTwiddles = 1 << 14;

// Conjugates before and after the product if asked, which turns a convolution's transform around.
template <class T>
void multiply(const Workers& workers, std::complex<T>* out, const std::complex<T>* in,
              const std::complex<T>* factors, int64_t length, T sign_before, T sign_after,
              T scale) {
  workers.share(ceil_div(length, kLanes<T>), 3, [=](int64_t begin, int64_t end, const Workers&) {
    for (int64_t at = begin * kLanes<T>; at < end * kLanes<T>; at += kLanes<T>) {
      auto x = load_split(in + at, length - at);
      x.im *= sign_before;
      x = x * load_split(factors + at, length - at);
      store_split(out + at, {x.re * scale, x.im * (scale * sign_after)}, length - at);
    }
  });
}

}  // namespace

template <class T>
std::shared_ptr<const Line<T>> Line<T>::shared(int64_t length) {
  thread_local std::map<int64_t, std::weak_ptr<const Line>> loaded;
  if (auto line = loaded[length].lock()) return line;
  std::erase_if(loaded, [](const auto& entry) { return entry.second.expired(); });
  const auto line = std::make_shared<const Line>(length);
  loaded[length] = line;
  return line;
}

template <class T>
auto Line<T>::best_factors(int64_t length) -> Factors {
  const auto cycles_of = [](int64_t along, int64_t across) {
    const double part_vector = across % kLanes<T> ? 4.0 * along : 0;
    return ceil_div(across, kLanes<T>) * (cycles_of_passes(along) + 6.0 * along + 20) + part_vector;
  };
  Factors best{1, length, std::numeric_limits<double>::infinity()};
  for (int64_t rows = 1; rows * rows <= length && rows <= 1 << 17; ++rows) {
    if (length % rows) continue;
    const double cycles = cycles_of(rows, length / rows) + cycles_of(length / rows, rows);
    if (cycles <= best.cycles) best = {rows, length / rows, cycles};
  }
  return best;
}

template <class T>
auto Line<T>::choose_factors(int64_t length) -> Factors {
  Factors best = best_factors(length);
  if (best.cycles < 8.0 * length * std::log2(length) / kLanes<T>) return best;
  for (const int64_t padded : padded_lengths(length)) {
    Factors factors = best_factors(padded);
    factors.cycles = 2 * factors.cycles + 16.0 * padded / kLanes<T> + 60;
    if (factors.cycles < best.cycles) best = factors;
  }
  return best;
}

template <class T>
double Line<T>::cycles(int64_t length) {
  return choose_factors(length).cycles;
}

template <class T>
Line<T>::Line(int64_t length) : Line(length, choose_factors(length)) {}

template <class T>
Line<T>::Line(int64_t length, Factors factors)
    : length_(length),
      columns_(factors.rows),
      rows_(factors.columns),
      nanoseconds_(best_factors(factors.rows * factors.columns).cycles / kCyclesPerNanosecond) {
  make_twiddles();
  if (factors.rows * factors.columns == length) return;
  chirp_.emplace(length, factors.rows * factors.columns, [&](Complex* numbers, T scale) {
    const Table<Number> matrix(matrix_size());
    Context context;
    transform(Workers(context), numbers, numbers, matrix.data(), false, scale);
  });
}

template <class T>
void Line<T>::make_twiddles() {
  const int64_t rows = columns_.length(), columns = rows_.length(), length = rows * columns;
  const int64_t groups = ceil_div(columns, kLanes<T>);
  const int64_t whole_groups = length <= kLongestWithAllTwiddles ? groups : 1;
  const Roots root(length);
  twiddles_ = Table<Number>(whole_groups * rows);
  if (whole_groups < groups) group_twiddles_ = Table<Complex>(groups * rows);
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t at = group * rows + row, first = group * kLanes<T>;
      if (whole_groups < groups) group_twiddles_[at] = Complex(root(row * first));
      if (group >= whole_groups) continue;
      Complex lanes[kLanes<T>];
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        lanes[lane] = Complex(root(row * std::min(first + lane, columns - 1)));
      }
      twiddles_[at] = load_split(lanes);
    }
  }
}

template <class T>
int64_t Line<T>::matrix_size() const {
  return ceil_div(columns_.length(), kLanes<T>) * rows_.length();
}

template <class T>
int64_t Line<T>::work_size() const {
  return matrix_size() * (chirp_ ? 2 : 1);
}

template <class T>
void Line<T>::run(const Workers& workers, Complex* out, const Complex* in, Number* work,
                  bool is_inverse, T scale) const {
  if (!chirp_) return transform(workers, out, in, work, is_inverse, scale);
  const int64_t padded = columns_.length() * rows_.length();
  Complex* const signal = reinterpret_cast<Complex*>(work + matrix_size());
  const T sign = is_inverse ? -1 : 1;
  multiply<T>(workers, signal, in, chirp_->factors.data(), length_, sign, 1, 1);
  std::memset(static_cast<void*>(signal + length_), 0, (padded - length_) * sizeof(Complex));
  transform(workers, signal, signal, work, false, 1);
  multiply<T>(workers, signal, signal, chirp_->spectrum.data(), padded, 1, 1, 1);
  transform(workers, signal, signal, work, true, 1);
  multiply<T>(workers, out, signal, chirp_->factors.data(), length_, 1, sign, scale);
}

// `matrix` is [group of rows, column], with the columns where the second passes want them.
template <class T>
void Line<T>::transform(const Workers& workers, Complex* out, const Complex* in, Number* matrix,
                        bool is_inverse, T scale) const {
  const int64_t rows = columns_.length(), columns = rows_.length();
  // The processor foresees none of this order of reading and writing. A short line asks for its
  // result's memory and then for the next line, and a long one for its next columns.
  const bool is_short = rows * columns <= kLongestWithAllTwiddles;
  const auto transform_columns = [=, this](int64_t begin, int64_t end, const Workers& worker) {
    Number* const column = worker.scratch<Number>(scratch_size());
    const int32_t* const positions = columns_.positions();
    for (int64_t row = rows; row % kLanes<T>; ++row) column[row] = Number{};
    for (int64_t group = begin; group < end; ++group) {
      const Complex* const first = in + group * kLanes<T>;
      const int64_t count = columns - group * kLanes<T>;
      for (int64_t row = 0; row < rows; ++row) {
        if (!is_short) prefetch_split(first + row * columns + 2 * kLanes<T>);
        column[positions[row]] = load_split(first + row * columns, count);
      }
      columns_.run(column, is_inverse);
      const Complex* const upcoming = is_short ? out + group * rows * kLanes<T> : nullptr;
      is_inverse ? turn_columns<true>(matrix, column, group, upcoming)
                 : turn_columns<false>(matrix, column, group, upcoming);
    }
  };
  const auto transform_rows = [=, this](int64_t begin, int64_t end, const Workers&) {
    for (int64_t group = begin; group < end; ++group) {
      Number* const row = matrix + group * columns;
      rows_.run(row, is_inverse);
      Complex* const first = out + group * kLanes<T>;
      const int64_t count = rows - group * kLanes<T>;
      for (int64_t column = 0; column < columns; ++column) {
        prefetch_split(is_short ? in + rows * columns + (group * columns + column) * kLanes<T>
                                : first + column * rows + 2 * kLanes<T>);
        store_split(first + column * rows, row[column] * splat<Vec<T>>(scale), count);
      }
    }
  };
  // Between the two, half of the matrix would change cores, which a short transform cannot repay.
  constexpr double kLeastSharedNanoseconds = 25e3;
  const double half = nanoseconds_ < kLeastSharedNanoseconds ? 0 : nanoseconds_ / 2;
  const int64_t column_groups = ceil_div(columns, kLanes<T>),
                row_groups = ceil_div(rows, kLanes<T>);
  workers.share(column_groups, half / column_groups, transform_columns);
  workers.share(row_groups, half / row_groups, transform_rows);
}

// Multiplies a group of columns by their twiddles, and transposes them into the matrix.
template <class T>
template <bool kIsInverse>
void Line<T>::turn_columns(Number* matrix, Number* column, int64_t group,
                           const Complex* upcoming) const {
  const int64_t rows = columns_.length(), columns = rows_.length();
  const Complex* const shared = group_twiddles_.data();
  const Number* const twiddles = twiddles_.data() + (shared ? 0 : group * rows);
  for (int64_t row = 0; row < rows; ++row) {
    if (upcoming) prefetch_split(upcoming + row * kLanes<T>);
    Number twiddle = twiddles[row];
    if (shared) twiddle = twiddle * splat_split(shared[group * rows + row]);
    column[row] = column[row] * (kIsInverse ? conjugate(twiddle) : twiddle);
  }
  const int32_t* const positions = rows_.positions() + group * kLanes<T>;
  const int64_t count = columns - group * kLanes<T>;
  for (int64_t row = 0; row < rows; row += kLanes<T>, matrix += columns) {
    for (const auto part : {&Number::re, &Number::im}) {
      Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes<T>; ++i) square[i] = column[row + i].*part;
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes<T>; ++i) {
        if (i < count) matrix[positions[i]].*part = square[i];
      }
    }
  }
}

template class Line<float>;
template class Line<double>;

}  // namespace hlite::fft
