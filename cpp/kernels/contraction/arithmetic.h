// The element types that contractions compute in, and their one operation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "runtime/view.h"
#include "simd/vec.h"

namespace hlite {

// Calls function(T{}). Signed integers compute as unsigned ones, which wrap to the same bits.
template <class Function>
decltype(auto) with_compute_type(Type type, Function&& function) {
  if (type == Type::f32) return function(float{});
  if (type == Type::f64) return function(double{});
  if (width_of(type) == 4) return function(uint32_t{});
  return function(uint64_t{});
}

// sum + a * b.
template <class V>
HLITE_INLINE V add_product(V sum, V a, V b) {
  if constexpr (std::is_floating_point_v<ElementOf<V>>) {
    return multiply_add(a, b, sum);
  } else {
    return sum + a * b;
  }
}

// Like load_first and store_first, but quick for a whole vector on every instruction set.
template <class V>
HLITE_INLINE V load_up_to(const void* place, int64_t count) {
  return __builtin_expect(count >= kLanesOf<V>, true) ? load<V>(place)
                                                      : load_first<V>(place, count);
}

// Without masked stores `store_first` calls memcpy, and a call makes a kernel spill its registers.
template <class V>
HLITE_INLINE void store_in_halves(std::byte* place, V value, int64_t count) {
  constexpr int kHalf = kLanesOf<V> / 2;
  if constexpr (kHalf > 0) {
    const auto half_from = [&]<int kFirst, int... kLane>(std::integer_sequence<int, kLane...>)
                               __attribute__((always_inline)) {
                                 return Vec<ElementOf<V>, kHalf>{value[kFirst + kLane]...};
                               };
    constexpr auto kEach = std::make_integer_sequence<int, kHalf>();
    auto half = half_from.template operator()<0>(kEach);
    if (count & kHalf) {
      store(place, half);
      place += sizeof(half);
      half = half_from.template operator()<kHalf>(kEach);
    }
    store_in_halves(place, half, count);
  }
}

template <class V>
HLITE_INLINE void store_up_to(void* place, V value, int64_t count) {
  count >= kLanesOf<V> ? store(place, value) : store_first(place, value, count);
}

// Stores rows of vectors at these offsets. Each row's last vector has at most `last_lanes` lanes.
template <class V, int kRows, int kVectors>
HLITE_INLINE void store_tile(std::byte* first, const int64_t* rows, int64_t last_lanes,
                             const V (&tile)[kRows][kVectors]) {
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    std::byte* const out = first + rows[row];
#pragma GCC unroll 4
    for (int at = 0; at < kVectors; ++at) {
      std::byte* const place = out + at * sizeof(V);
      if (at < kVectors - 1 || __builtin_expect(last_lanes >= kLanesOf<V>, true)) {
        store(place, tile[row][at]);
      } else if constexpr (kVectorBytes == 64) {
        store_first(place, tile[row][at], last_lanes);
      } else {
        store_in_halves(place, tile[row][at], last_lanes);
      }
    }
  }
}

}  // namespace hlite
