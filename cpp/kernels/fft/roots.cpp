#include "kernels/fft/roots.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace hlite::fft {

// Angles count quarters of 2 pi / order, so that mirroring one into the first octant is exact. Its
// high bits pick a coarse root, and its low bits a fine one.
Roots::Roots(int64_t order) : order_(order), fine_bits_(std::bit_width<uint64_t>(order) / 2) {
  const long double unit = std::numbers::pi_v<long double> / 2 / order;
  for (int64_t angle = 0; angle <= order / 2; angle += int64_t{1} << fine_bits_) {
    const std::complex<long double> root = std::polar(1.0L, angle * unit);
    const std::complex<double> rounded(root);
    coarse_.push_back({rounded, std::complex<double>(root - std::complex<long double>(rounded))});
  }
  for (int64_t angle = 0; angle < int64_t{1} << fine_bits_; ++angle) {
    fine_less_one_.emplace_back(std::polar(1.0L, angle * unit) - 1.0L);
  }
}

std::complex<double> Roots::operator()(int64_t power) const {
  int64_t angle = 4 * power;
  const bool is_below = angle > 2 * order_;
  if (is_below) angle = 4 * order_ - angle;
  const bool is_left = angle > order_;
  if (is_left) angle = 2 * order_ - angle;
  const bool is_steep = 2 * angle > order_;
  if (is_steep) angle = order_ - angle;

  const auto& [coarse, rest] = coarse_[angle >> fine_bits_];
  const std::complex<double> fine = fine_less_one_[angle & ((int64_t{1} << fine_bits_) - 1)];
  const double x = coarse.real(), y = coarse.imag();
  double cosine = x + (rest.real() + (x * fine.real() - y * fine.imag()));
  double sine = y + (rest.imag() + (x * fine.imag() + y * fine.real()));
  if (is_steep) std::swap(cosine, sine);
  return {is_left ? -cosine : cosine, is_below ? sine : -sine};
}

}  // namespace hlite::fft
