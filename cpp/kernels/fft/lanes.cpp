#include "kernels/fft/lanes.h"

#include <numeric>

#include "kernels/fft/line.h"

namespace hlite::fft {
namespace {

// The cycles and the length of the quickest passes.
std::pair<double, int64_t> choose_passes(int64_t length) {
  std::pair best(cycles_of_passes(length), length);
  for (const int64_t padded : padded_lengths(length)) {
    best = std::min(best, {2 * cycles_of_passes(padded) + 8.0 * padded, padded});
  }
  return best;
}

}  // namespace

double cycles_in_lanes(int64_t length) { return choose_passes(length).first; }

template <class T>
Lanes<T>::Lanes(int64_t length) : passes_(choose_passes(length).second) {
  if (passes_.length() == length) return;
  in_order_.resize(length);
  std::iota(in_order_.begin(), in_order_.end(), 0);
  chirp_.emplace(length, passes_.length(), [&](std::complex<T>* numbers, T scale) {
    const Line<T> line(passes_.length());
    const Table<Number> work(line.work_size());
    Context context;
    line.run(Workers(context), numbers, numbers, work.data(), false, scale);
  });
}

// The inverse is the forward transform with real and imaginary parts exchanged.
template <class T>
void Lanes<T>::convolve(Number* data, bool is_inverse) const {
  const int64_t length = std::ssize(in_order_), padded = passes_.length();
  const int32_t* const positions = passes_.positions();
  const std::complex<T>* const factors = chirp_->factors.data();
  const std::complex<T>* const spectrum = chirp_->spectrum.data();
  Number *const first = data + length, *const second = first + padded;
  const auto re = is_inverse ? &Number::im : &Number::re,
             im = is_inverse ? &Number::re : &Number::im;
  for (int64_t at = 0; at < length; ++at) {
    first[positions[at]] = Number{data[at].*re, data[at].*im} * splat_split(factors[at]);
  }
  for (int64_t at = length; at < padded; ++at) first[positions[at]] = Number{};
  passes_.run(first, false);
  for (int64_t at = 0; at < padded; ++at)
    second[positions[at]] = first[at] * splat_split(spectrum[at]);
  passes_.run(second, true);
  for (int64_t at = 0; at < length; ++at) {
    const Number result = second[at] * splat_split(factors[at]);
    data[at].*re = result.re, data[at].*im = result.im;
  }
}

template class Lanes<float>;
template class Lanes<double>;

}  // namespace hlite::fft
