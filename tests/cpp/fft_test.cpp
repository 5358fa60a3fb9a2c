#include <gtest/gtest.h>

#include <complex>
#include <numbers>
#include <random>

#include "guarded.h"
#include "kernels/fft/axis.h"

namespace hlite::test {
namespace {

using Exact = std::complex<long double>;

// Compares a few results of each line with their defining sums, in long double.
template <class T>
void check(const fft::Axis& axis) {
  const auto [outer, length, inner, is_real, is_inverse] = axis;
  const int64_t frequencies = is_real ? length / 2 + 1 : length;
  const int64_t in_parts = is_real && !is_inverse ? 1 : 2,
                out_parts = is_real && is_inverse ? 1 : 2;
  const int64_t in_length = is_inverse ? frequencies : length;
  const int64_t out_length = is_inverse ? length : frequencies;
  const int64_t in_size = outer * in_length * inner * in_parts;
  const Guarded<T> in(in_size), out(outer * out_length * inner * out_parts);
  std::mt19937 random(length);
  for (int64_t at = 0; at < in_size; ++at) in.data()[at] = std::normal_distribution<T>()(random);
  Context context(3);
  fft::plan_axis(sizeof(T) == 4 ? Type::f32 : Type::f64, axis)
      ->run(context, reinterpret_cast<std::byte*>(out.data()),
            reinterpret_cast<std::byte*>(in.data()));

  std::vector<Exact> roots;
  for (int64_t at = 0; at < length; ++at) {
    roots.push_back(
        std::polar(1.0L, (is_inverse ? 2 : -2) * std::numbers::pi_v<long double> * at / length));
  }
  for (int64_t line = 0; line < outer * inner; ++line) {
    const auto element = [&](const T* data, int64_t its_length, int64_t parts, int64_t at) {
      data += ((line / inner * its_length + at) * inner + line % inner) * parts;
      return Exact(data[0], parts == 2 ? data[1] : 0);
    };
    for (int sample = 0; sample < 6; ++sample) {
      const int64_t k = sample < 3 ? sample * (out_length - 1) / 2 : random() % out_length;
      Exact sum = 0;
      for (int64_t j = 0; j < length; ++j) {
        const Exact x = element(in.data(), in_length, in_parts, j < in_length ? j : length - j);
        sum += (j < in_length ? x : conj(x)) * roots[j * k % length];
      }
      if (out_parts == 1) sum.imag(0);
      const Exact found = element(out.data(), out_length, out_parts, k);
      ASSERT_LT(abs(found * (is_inverse ? length : 1.0L) - sum),
                16 * std::numeric_limits<T>::epsilon() * std::sqrt(length))
          << outer << " x " << length << " x " << inner << ", real " << is_real << ", inverse "
          << is_inverse << ", at " << k;
    }
  }
}

TEST(Fft, EveryMethodGivesTheDefiningSums) {
  for (const int64_t length : {1, 2, 3, 7, 16, 22, 35, 64, 131, 262, 360, 1001, 1024, 20'000}) {
    for (const int64_t lines : {1, length < 2000 ? 19 : 2}) {
      for (const bool is_inverse : {false, true}) {
        for (const fft::Axis& axis : {fft::Axis{lines, length, 1, false, is_inverse},
                                      {lines, length, 1, true, is_inverse},
                                      {1, length, lines + 1, false, is_inverse}}) {
          check<float>(axis);
          check<double>(axis);
        }
      }
    }
  }
}

}  // namespace
}  // namespace hlite::test
