// One complex transform of contiguous numbers, with vectors and threads inside it.
#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <optional>

#include "kernels/fft/chirp.h"
#include "kernels/fft/passes.h"
#include "kernels/fft/roots.h"
#include "kernels/workers.h"

namespace hlite::fft {

// Sees the input as a matrix, and transforms its columns and then its rows, a vector of them at a
// time (Bailey's four steps). A length without such factors becomes a convolution whose length has
// them (Bluestein).
template <class T>
class Line {
 public:
  using Complex = std::complex<T>;
  using Number = Split<Vec<T>>;

  // A transform and its inverse share their tables, as do all that one thread loads.
  static std::shared_ptr<const Line> shared(int64_t length);
  static double cycles(int64_t length);

  explicit Line(int64_t length);

  // How many numbers at the start of each worker's scratch `run` uses, and how many at `work`.
  int64_t scratch_size() const { return columns_.length() + kLanes<T>; }
  int64_t work_size() const;

  // `out` may be `in`.
  void run(const Workers& workers, Complex* out, const Complex* in, Number* work, bool is_inverse,
           T scale) const;

 private:
  struct Factors {
    int64_t rows, columns;
    double cycles;
  };

  static Factors best_factors(int64_t length);
  static Factors choose_factors(int64_t length);

  Line(int64_t length, Factors factors);

  void make_twiddles();
  int64_t matrix_size() const;

  void transform(const Workers& workers, Complex* out, const Complex* in, Number* matrix,
                 bool is_inverse, T scale) const;
  template <bool kIsInverse>
  void turn_columns(Number* matrix, Number* column, int64_t group, const Complex* upcoming) const;

  int64_t length_;
  Passes<T> columns_, rows_;
  double nanoseconds_;  // Of `transform`.
  // [group of columns, row]. A long transform keeps only the first group's, and for the others a
  // factor that all their lanes share.
  Table<Number> twiddles_;
  Table<Complex> group_twiddles_;
  std::optional<Chirp<T>> chirp_;
};

}  // namespace hlite::fft
