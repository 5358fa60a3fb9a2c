// Complex numbers as one vector of real parts and one of imaginary parts. Their products take no
// care to recover infinities.
#pragma once

#include <complex>

#include "simd/transpose.h"
#include "simd/vec.h"

namespace hlite {

template <class V>
struct Split {
  V re, im;

  friend HLITE_INLINE Split operator+(Split a, Split b) { return {a.re + b.re, a.im + b.im}; }
  friend HLITE_INLINE Split operator-(Split a, Split b) { return {a.re - b.re, a.im - b.im}; }
  friend HLITE_INLINE Split operator-(Split a) { return {-a.re, -a.im}; }
  friend HLITE_INLINE Split operator*(Split a, V b) { return {a.re * b, a.im * b}; }
  friend HLITE_INLINE Split operator/(Split a, V b) { return {a.re / b, a.im / b}; }
  friend HLITE_INLINE Split operator*(Split a, Split b) {
    return {multiply_add(-a.im, b.im, a.re * b.re), multiply_add(a.im, b.re, a.re * b.im)};
  }
};

template <class V>
HLITE_INLINE Split<V> conjugate(Split<V> a) {
  return {a.re, -a.im};
}

template <class V>
HLITE_INLINE Split<V> multiply_add(Split<V> a, V b, Split<V> c) {
  return {multiply_add(a.re, b, c.re), multiply_add(a.im, b, c.im)};
}

template <class V>
HLITE_INLINE Split<V> multiply_add(Split<V> a, Split<V> b, Split<V> c) {
  return multiply_add(Split<V>{-a.im, a.re}, b.im, multiply_add(a, b.re, c));
}

template <class T>
HLITE_INLINE Split<Vec<T>> splat_split(const std::complex<T>& value) {
  return {splat<Vec<T>>(value.real()), splat<Vec<T>>(value.imag())};
}

// Like store_first, but with no call where the processor has no quick masked store.
template <class V>
HLITE_INLINE void store_part(void* place, V value, int64_t count) {
  if (count >= kLanesOf<V>) return store(place, value);
#if defined(__AVX512BW__)
  store_first(place, value, count);
#else
  const int64_t bytes = count * sizeof(ElementOf<V>);
  int64_t done = 0;
#pragma GCC unroll 4
  for (size_t piece = sizeof(V) / 2; piece >= sizeof(ElementOf<V>); piece /= 2) {
    if (!(bytes & piece)) continue;
    std::memcpy(static_cast<char*>(place) + done, reinterpret_cast<char*>(&value) + done, piece);
    done += piece;
  }
#endif
}

// Like load_first, but it takes any count, and is quick for a whole vector.
template <class V>
HLITE_INLINE V load_part(const void* place, int64_t count) {
  return count >= kLanesOf<V> ? load<V>(place) : load_first<V>(place, count);
}

// Asks for a vector of numbers, which need not exist.
template <class T>
HLITE_INLINE void prefetch_split(const std::complex<T>* numbers) {
  __builtin_prefetch(numbers, 0, 2);
  if (kVectorBytes > 32) __builtin_prefetch(numbers + kLanes<T> / 2, 0, 2);
}

// Reads `count` numbers or a vector of them, whichever is fewer. Other lanes are zero.
template <class T>
HLITE_INLINE Split<Vec<T>> load_split(const std::complex<T>* numbers, int64_t count = kLanes<T>) {
  using V = Vec<T>;
  constexpr int kHalf = kLanes<T> / 2;
  const V a = load_part<V>(numbers, 2 * count);
  const V b = count > kHalf ? load_part<V>(numbers + kHalf, 2 * (count - kHalf)) : V{};
  constexpr int kBlock = kBlockLanes<V>;
  const V even = shuffle(a, b, [](int lane) { return 2 * lane - lane % kBlock; });
  const V odd = shuffle(a, b, [](int lane) { return 2 * lane - lane % kBlock + kBlock; });
  constexpr auto kRealLane = [](int lane) {
    const int within = 2 * (lane % kBlock);
    return lane - lane % kBlock + within % kBlock + within / kBlock * kLanes<T>;
  };
  using RealLane = decltype(kRealLane);
  return {shuffle(even, odd, kRealLane),
          shuffle(even, odd, [](int lane) { return RealLane{}(lane) + 1; })};
}

template <class T>
HLITE_INLINE void store_split(std::complex<T>* numbers, Split<Vec<T>> values,
                              int64_t count = kLanes<T>) {
  constexpr int kHalf = kLanes<T> / 2;
  const auto even = interleave_in_blocks<0>(values.re, values.im);
  const auto odd = interleave_in_blocks<1>(values.re, values.im);
  store_part(numbers, interleave_blocks<0>(even, odd), 2 * count);
  if (count > kHalf) {
    store_part(numbers + kHalf, interleave_blocks<1>(even, odd), 2 * (count - kHalf));
  }
}

}  // namespace hlite
