// Loops for integer arithmetic and bit operations. Whatever may wrap is done unsigned.
#include "kernels/elementwise/table.h"
#include "simd/math/floats.h"

namespace hlite::elementwise {
namespace {

template <class V>
using Pairs = Vec<math::UnsignedOfSize<2 * sizeof(ElementOf<V>)>, kLanesOf<V> / 2>;

// The whole products of the even lanes. GCC does not find the instructions for 32-bit lanes.
template <class V>
HLITE_INLINE Pairs<V> even_products(V x, V y) {
  constexpr bool kSigned = math::kIsSigned<V>;
  constexpr int kBits = math::kLaneBits<V>;
#if defined(__AVX512F__)
  if constexpr (kBits == 32 && sizeof(V) == 64) {
    return (Pairs<V>)(kSigned ? _mm512_mul_epi32((__m512i)x, (__m512i)y)
                              : _mm512_mul_epu32((__m512i)x, (__m512i)y));
  }
#endif
#if defined(__AVX2__)
  if constexpr (kBits == 32 && sizeof(V) == 32) {
    return (Pairs<V>)(kSigned ? _mm256_mul_epi32((__m256i)x, (__m256i)y)
                              : _mm256_mul_epu32((__m256i)x, (__m256i)y));
  }
#endif
  using Wide = std::conditional_t<kSigned, math::Signed<Pairs<V>>, Pairs<V>>;
  const auto even = [](V lanes) { return (Pairs<V>)((Wide)((Pairs<V>)lanes << kBits) >> kBits); };
  return even(x) * even(y);
}

// The high half of the product of lanes of up to 32 bits.
template <class V>
HLITE_INLINE V multiply_high(V x, V y) {
  constexpr int kBits = math::kLaneBits<V>;
  const Pairs<V> odd = even_products((V)((Pairs<V>)x >> kBits), (V)((Pairs<V>)y >> kBits));
  return (V)(even_products(x, y) >> kBits | odd >> kBits << kBits);
}

// Adds neighbouring counts, of one bit, then of two, and so on.
template <class V>
HLITE_INLINE V count_ones(V x) {
  constexpr auto kOnes = ~ElementOf<V>{};
  x -= x >> 1 & kOnes / 3;
  x = (x & kOnes / 5) + (x >> 2 & kOnes / 5);
  x = (x + (x >> 4)) & kOnes / 17;
#pragma GCC unroll 3
  for (int bits = 8; bits < math::kLaneBits<V>; bits *= 2) x += x >> bits;
  return x & 127;
}

template <class T>
void add_by_sign(Table& table) {
  constexpr const char* type = kTypeName<T>;
  table.light<T>({"sign", type}, HLITE_CALL(op::sign));
  const auto quotient = HLITE_CALL(op::divide);
  const auto remainder = HLITE_CALL(op::remainder);
  if constexpr (sizeof(T) == 4) {
    table.heavy<T, T>({"divide", type}, 16, quotient);
    table.heavy<T, Scalar<T>>({"divide", type}, 16, quotient);
    table.heavy<T, T>({"remainder", type}, 16, remainder);
    table.heavy<T, Scalar<T>>({"remainder", type}, 16, remainder);
    table.light<T, T>({"mulhi", type}, HLITE_CALL(multiply_high));
  } else {
    using Twice = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
    table.per_element<T, T>({"divide", type}, 12, quotient);
    table.per_element<T, T>({"remainder", type}, 12, remainder);
    table.per_element<T, T>({"mulhi", type}, 2,
                            [](T x, T y) { return static_cast<T>(Twice{x} * y >> 64); });
  }
}

// Processors shift no bytes. So each is shifted as the high half of a 16-bit lane.
template <class Shift, class V>
HLITE_INLINE V shift_bytes(V x, uint16_t amount) {
  const Pairs<V> odd = Shift{}((Pairs<V>)x & 0xff00, amount);
  const Pairs<V> even = Shift{}((Pairs<V>)x << 8, amount);
  return (V)((odd & 0xff00) | even >> 8);
}

template <class U, class Shift>
void add_shift(Table& table, const char* name, Shift shift) {
  if constexpr (sizeof(U) >= 4) {
    table.light<U, U>({name, kWidthName<U>}, shift);
  } else {  // Only single values come here. Arrays of amounts are widened.
    table.per_element<U, U>({name, kWidthName<U>}, 1, [](U x, U amount) -> U {
      return Shift{}(splat<Vec<U, 16 / sizeof(U)>>(x), amount)[0];
    });
  }
  table.light<U, Scalar<U>>({name, kWidthName<U>}, [](auto x, auto amount) {
    if constexpr (sizeof(U) == 1) {
      return shift_bytes<Shift>(x, amount[0]);
    } else {
      return Shift{}(x, amount[0]);
    }
  });
}

template <class U>
void add_loops(Table& table) {
  using S = std::make_signed_t<U>;
  constexpr const char* width = kWidthName<U>;
  table.commutative<U>({"add", width}, HLITE_CALL(op::add));
  table.commutative<U>({"multiply", width}, HLITE_CALL(op::multiply));
  table.commutative<U>({"and", width}, HLITE_CALL(op::bitwise_and));
  table.commutative<U>({"or", width}, HLITE_CALL(op::bitwise_or));
  table.commutative<U>({"xor", width}, HLITE_CALL(op::bitwise_xor));
  table.ordered<U>({"subtract", width}, HLITE_CALL(op::subtract));
  table.light<U>({"negate", width}, HLITE_CALL(op::negate));
  table.light<U>({"not", width}, HLITE_CALL(op::bitwise_not));
  table.light<S>({"abs", kTypeName<S>}, HLITE_CALL(op::abs));
  add_shift<U>(table, "shift_left", HLITE_CALL(op::shift_left));
  add_shift<U>(table, "shift_right_logical", HLITE_CALL(op::shift_right_logical));
  add_shift<U>(table, "shift_right_arithmetic", HLITE_CALL(op::shift_right_arithmetic));
  if constexpr (sizeof(U) < 4) {
    table.light<U, U>({"mulhi", kTypeName<U>}, HLITE_CALL(multiply_high));
    table.light<S, S>({"mulhi", kTypeName<S>}, HLITE_CALL(multiply_high));
  } else {
    table.per_element<U>({"count_leading_zeros", width}, 1,
                         [](U x) -> U { return std::countl_zero(x); });
    table.heavy<U>({"popcnt", width}, 4, HLITE_CALL(count_ones));
    add_by_sign<U>(table);
    add_by_sign<S>(table);
  }
}

}  // namespace

void add_integer_loops(Table& table) {
  add_loops<uint8_t>(table);
  add_loops<uint16_t>(table);
  add_loops<uint32_t>(table);
  add_loops<uint64_t>(table);
}

}  // namespace hlite::elementwise
