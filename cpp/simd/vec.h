// The vector type of the instruction set being compiled for, on GCC and Clang vector extensions.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define HLITE_INLINE inline __attribute__((always_inline))

namespace hlite {

inline constexpr int kVectorBytes = HLITE_VECTOR_BYTES;

template <class T>
inline constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};

// Has the built-in operators, comparisons that give masks, `mask ? a : b`, and `v[lane]`.
template <class T, int N = kLanes<T>>
using Vec = typename VectorOf<T, N>::type;

template <class V>
using ElementOf = std::remove_cvref_t<decltype(V{}[0])>;

template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(ElementOf<V>);

template <class V>
HLITE_INLINE V splat(ElementOf<V> value) {
  return value - V{};  // Unlike adding zero, this keeps -0.
}

// Loads and stores need no alignment.
template <class V>
HLITE_INLINE V load(const void* place) {
  V value;
  std::memcpy(&value, place, sizeof(V));
  return value;
}

template <class V>
HLITE_INLINE void store(void* place, V value) {
  std::memcpy(place, &value, sizeof(V));
}

// Reads only the first `count` lanes, where 0 <= count <= lanes; the others are zero.
template <class V>
HLITE_INLINE V load_first(const void* place, int64_t count) {
  const int64_t bytes = count * sizeof(ElementOf<V>);
#if defined(__AVX512BW__)
  if constexpr (sizeof(V) <= 64) {
    const __m512i wide = _mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, bytes), place);
    return load<V>(&wide);
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && sizeof(ElementOf<V>) >= 4) {
    const auto mask = Vec<int32_t>{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int32_t>(bytes);
    return (V)_mm256_maskload_ps(static_cast<const float*>(place), (__m256i)mask);
  }
  if constexpr (sizeof(V) == 16 && sizeof(ElementOf<V>) >= 4) {
    const auto mask = Vec<int32_t, 4>{0, 4, 8, 12} < static_cast<int32_t>(bytes);
    return (V)_mm_maskload_ps(static_cast<const float*>(place), (__m128i)mask);
  }
#endif
  V value{};
  std::memcpy(&value, place, bytes);
  return value;
}

// Writes only the first `count` lanes, where 0 <= count <= lanes.
template <class V>
HLITE_INLINE void store_first(void* place, V value, int64_t count) {
  const int64_t bytes = count * sizeof(ElementOf<V>);
#if defined(__AVX512BW__)
  if constexpr (sizeof(V) <= 64) {
    __m512i wide{};
    store(&wide, value);
    return _mm512_mask_storeu_epi8(place, _bzhi_u64(~0ULL, bytes), wide);
  }
#endif
  std::memcpy(place, &value, bytes);
}

#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kHasFma = true;
#else
inline constexpr bool kHasFma = false;
#endif

// a * b + c on float or double lanes: rounded once if kHasFma, and twice otherwise.
template <class V>
HLITE_INLINE V multiply_add(V a, V b, V c) {
  [[maybe_unused]] constexpr bool single = sizeof(ElementOf<V>) == 4;
#if defined(__AVX512F__)
  if constexpr (sizeof(V) == 64 && single) return _mm512_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 64 && !single) return _mm512_fmadd_pd(a, b, c);
#endif
#if defined(__FMA__)
  if constexpr (sizeof(V) == 32 && single) return _mm256_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 32 && !single) return _mm256_fmadd_pd(a, b, c);
  if constexpr (sizeof(V) == 16 && single) return _mm_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 16 && !single) return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (sizeof(V) == 16 && single) return vfmaq_f32(c, a, b);
  if constexpr (sizeof(V) == 16 && !single) return vfmaq_f64(c, a, b);
#endif
  if constexpr (kHasFma) {
    for (int lane = 0; lane < kLanesOf<V>; ++lane) {
      c[lane] = single ? __builtin_fmaf(a[lane], b[lane], c[lane])
                       : __builtin_fma(a[lane], b[lane], c[lane]);
    }
    return c;
  }
  return a * b + c;
}

}  // namespace hlite
