#include "kernels/fft/passes.h"

#include <limits>
#include <numbers>

#include "kernels/fft/roots.h"

namespace hlite::fft {
namespace {

constexpr int kLargestRadix = 127;
constexpr int kAnyOddRadix = 0;
constexpr int64_t kLongest = 1 << 17;

// Calls use(radix) for each pass. False if a prime factor is too large.
template <class Use>
bool for_each_radix(int64_t length, Use use) {
  for (; length % 8 == 0 && length % 32 != 16; length /= 8) use(8);  // 4 * 4 beats 8 * 2.
  for (; length % 4 == 0; length /= 4) use(4);
  for (int radix = 2; length > 1 && radix <= kLargestRadix; radix += 1 + radix % 2) {
    for (; length % radix == 0; length /= radix) use(radix);
  }
  return length == 1;
}

// a - i b and a + i b.
template <class N>
HLITE_INLINE void turn(N a, N b, N& first, N& second) {
  first = {a.re + b.im, a.im - b.re};
  second = {a.re - b.im, a.im + b.re};
}

template <class N>
HLITE_INLINE void transform_four(N& a, N& b, N& c, N& d) {
  const N even = a + c, odd = b + d, even_difference = a - c, odd_difference = b - d;
  a = even + odd;
  c = even - odd;
  turn(even_difference, odd_difference, b, d);
}

// The forward transform of get(0), get(1), ..., which it reads before any put(index, result).
template <class T, int kRadix, class Get, class Put>
HLITE_INLINE void butterfly(int64_t radix, const std::complex<T>* roots, Get get, Put put) {
  using V = Vec<T>;
  using N = Split<V>;
  if constexpr (kRadix == 2) {
    const N a = get(0), b = get(1);
    put(0, a + b), put(1, a - b);
  } else if constexpr (kRadix == 4) {
    N a = get(0), b = get(1), c = get(2), d = get(3);
    transform_four(a, b, c, d);
    put(0, a), put(1, b), put(2, c), put(3, d);
  } else if constexpr (kRadix == 8) {
    N odd0 = get(1), odd1 = get(3), odd2 = get(5), odd3 = get(7);
    transform_four(odd0, odd1, odd2, odd3);
    N even0 = get(0), even1 = get(2), even2 = get(4), even3 = get(6);
    transform_four(even0, even1, even2, even3);
    put(0, even0 + odd0), put(4, even0 - odd0);
    turn(even2, odd2, even0, odd0);
    put(2, even0), put(6, odd0);
    const V diagonal = splat<V>(std::numbers::sqrt2_v<T> / 2);
    odd1 = {odd1.re + odd1.im, odd1.im - odd1.re};
    put(1, multiply_add(odd1, diagonal, even1)), put(5, multiply_add(-odd1, diagonal, even1));
    odd3 = {odd3.re - odd3.im, odd3.im + odd3.re};
    put(3, multiply_add(-odd3, diagonal, even3)), put(7, multiply_add(odd3, diagonal, even3));
  } else {
    // Opposite inputs share a cosine and a sine, and so do opposite outputs.
    constexpr int kMostPairs = (kRadix == kAnyOddRadix ? kLargestRadix : kRadix) / 2;
    const int64_t pairs = kRadix == kAnyOddRadix ? radix / 2 : kMostPairs;
    N sums[kMostPairs], differences[kMostPairs];
    const N first = get(0);
    N total = first;
#pragma GCC unroll 3
    for (int64_t in = 0; in < pairs; ++in) {
      const N a = get(1 + in), b = get(2 * pairs - in);
      sums[in] = a + b;
      differences[in] = b - a;
      total = total + sums[in];
    }
    put(0, total);
    const auto find_pair = [&](int64_t out) __attribute__((always_inline)) {
      N cosines = first, sines{};
#pragma GCC unroll 3
      for (int64_t in = 0; in < pairs; ++in) {
        const N root = splat_split(roots[out * pairs + in]);
        cosines = multiply_add(sums[in], root.re, cosines);
        sines = multiply_add(differences[in], root.im, sines);
      }
      N low, high;
      turn(cosines, sines, low, high);
      put(1 + out, low), put(2 * pairs - out, high);
    };
    if constexpr (kRadix == kAnyOddRadix) {
      for (int64_t out = 0; out < pairs; ++out) find_pair(out);
    } else {
#pragma GCC unroll 3
      for (int64_t out = 0; out < pairs; ++out) find_pair(out);
    }
  }
}

// The inverse is the forward transform with real and imaginary parts exchanged.
template <class T, int kRadix, bool kIsInverse>
void run_pass(const typename Passes<T>::Pass& pass, Split<Vec<T>>* begin, Split<Vec<T>>* end) {
  using N = Split<Vec<T>>;
  const int64_t radix = kRadix == kAnyOddRadix ? pass.radix : kRadix, span = pass.span;
  const std::complex<T>* const roots = pass.roots.data();
  const std::complex<T>* const all_twiddles = pass.twiddles.data();
  for (N* block = begin; block < end; block += radix * span) {
    N* data = block;
    const auto get = [&](int64_t at) __attribute__((always_inline)) {
      const N& x = data[at * span];
      return kIsInverse ? N{x.im, x.re} : N{x.re, x.im};
    };
    const auto put = [&](int64_t at, N x) __attribute__((always_inline)) {
      data[at * span].re = kIsInverse ? x.im : x.re;
      data[at * span].im = kIsInverse ? x.re : x.im;
    };
    butterfly<T, kRadix>(radix, roots, get, put);
    for (const std::complex<T>* twiddles = all_twiddles; ++data < block + span;
         twiddles += radix - 1) {
      const auto get_turned = [&](int64_t at) __attribute__((always_inline)) {
        return at == 0 ? get(0) : get(at) * splat_split(twiddles[at - 1]);
      };
      butterfly<T, kRadix>(radix, roots, get_turned, put);
    }
  }
}

template <class T, int kRadix, int... kOthers>
void choose_loops(typename Passes<T>::Pass& pass) {
  if constexpr (kRadix != kAnyOddRadix) {
    if (pass.radix != kRadix) return choose_loops<T, kOthers...>(pass);
  }
  pass.loops[0] = run_pass<T, kRadix, false>;
  pass.loops[1] = run_pass<T, kRadix, true>;
}

}  // namespace

double cycles_of_passes(int64_t length) {
  double cycles = 0;
  const auto add_pass = [&](int radix) {
    cycles += 12 + length * (radix <= 8 ? 2 + 0.5 * radix + radix % 2 : 5 + radix);
  };
  if (length > kLongest || !for_each_radix(length, add_pass)) {
    return std::numeric_limits<double>::infinity();
  }
  const int64_t bytes = length * 2 * kVectorBytes;
  return cycles * (bytes <= 24 << 10 ? 1 : bytes <= 384 << 10 ? 1.5 : 3);
}

template <class T>
Passes<T>::Passes(int64_t length) : positions_{0} {
  const Roots root(length);
  for_each_radix(length, [&](int radix) {
    const int64_t span = std::ssize(positions_), step = length / (span * radix);
    Pass& pass = passes_.emplace_back(Pass{radix, span, {}, {}, {}});
    choose_loops<T, 2, 3, 4, 5, 7, 8, kAnyOddRadix>(pass);
    for (int64_t at = 1; at < span; ++at) {
      for (int part = 1; part < radix; ++part) pass.twiddles.emplace_back(root(at * part * step));
    }
    for (int out = 1; out <= radix / 2 && radix % 2; ++out) {
      for (int in = 1; in <= radix / 2; ++in) {
        pass.roots.emplace_back(root(out * in % radix * (length / radix)));
      }
    }
    std::vector<int32_t> joined;
    for (const int32_t position : positions_) {
      for (int part = 0; part < radix; ++part) joined.push_back(part * span + position);
    }
    positions_ = std::move(joined);
  });
}

template class Passes<float>;
template class Passes<double>;

}  // namespace hlite::fft
