// Bluestein's form of a transform, for any length. Since 2 j k = j^2 + k^2 - (k - j)^2, it is
// chirp * ((chirp * x) convolved with conj(chirp)), and a convolution may be padded at will.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>

#include "kernels/fft/roots.h"

namespace hlite::fft {

// Long enough, and with small factors.
inline std::array<int64_t, 10> padded_lengths(int64_t length) {
  std::array<int64_t, 10> lengths{1, 3, 5, 7, 9, 15, 25, 35, 45, 135};
  for (int64_t& padded : lengths) {
    while (padded < 2 * length - 1) padded *= 2;
  }
  return lengths;
}

template <class T>
struct Chirp {
  using Complex = std::complex<T>;

  // transform(numbers, scale) transforms `padded` numbers in place.
  template <class Transform>
  Chirp(int64_t length, int64_t padded, Transform transform) : factors(length), spectrum(padded) {
    std::fill_n(spectrum.data(), padded, Complex{});
    const Roots root(2 * length);
    for (int64_t at = 0, square = 0; at < length; ++at) {
      factors[at] = Complex(root(square));
      spectrum[at] = spectrum[at ? padded - at : 0] = std::conj(factors[at]);
      square += 2 * at + 1;
      if (square >= 2 * length) square -= 2 * length;
    }
    transform(spectrum.data(), T(1) / padded);
  }

  Table<Complex> factors, spectrum;
};

}  // namespace hlite::fft
