// Cooley and Tukey's algorithm on vectors, each lane of which is a transform of its own.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "kernels/split.h"

namespace hlite::fft {

inline constexpr double kCyclesPerNanosecond = 3;

// An estimate for `Passes::run`. Infinite for a length that it does not take: one that is vast, or
// has a large prime factor.
double cycles_of_passes(int64_t length);

// Decimates in time, in place. The caller does the permutation that this needs as it loads.
template <class T>
class Passes {
 public:
  using Number = Split<Vec<T>>;

  explicit Passes(int64_t length);

  int64_t length() const { return std::ssize(positions_); }
  // Where each element of the input belongs.
  const int32_t* positions() const { return positions_.data(); }

  // Leaves the result in order. Neither direction scales.
  void run(Number* data, bool is_inverse) const {
    for (const Pass& pass : passes_) pass.loops[is_inverse](pass, data, data + length());
  }

  // Joins each `radix` transforms of length `span` into one.
  struct Pass {
    int64_t radix, span;
    std::vector<std::complex<T>> twiddles;  // [span - 1, radix - 1]
    std::vector<std::complex<T>> roots;     // [radix / 2, radix / 2], for an odd radix.
    void (*loops[2])(const Pass&, Number* begin, Number* end);
  };

 private:
  std::vector<Pass> passes_;
  std::vector<int32_t> positions_;
};

}  // namespace hlite::fft
