// Loops for integer arithmetic and bit operations. Whatever may wrap is done unsigned.
#include "kernels/elementwise/table.h"
#include "simd/math/floats.h"

namespace hlite::elementwise {
namespace {

// The 64-bit products of the even 32-bit lanes. GCC does not find the instructions for it.
template <class V, class Pairs = Vec<uint64_t, kLanesOf<V> / 2>>
HLITE_INLINE Pairs even_products(V x, V y) {
  constexpr bool kSigned = math::kIsSigned<V>;
#if defined(__AVX512F__)
  return (Pairs)(kSigned ? _mm512_mul_epi32((__m512i)x, (__m512i)y)
                         : _mm512_mul_epu32((__m512i)x, (__m512i)y));
#elif defined(__AVX2__) && HLITE_VECTOR_BYTES == 32
  return (Pairs)(kSigned ? _mm256_mul_epi32((__m256i)x, (__m256i)y)
                         : _mm256_mul_epu32((__m256i)x, (__m256i)y));
#else
  using Wide = std::conditional_t<kSigned, math::Signed<Pairs>, Pairs>;
  return (Pairs)(((Wide)((Pairs)x << 32) >> 32) * ((Wide)((Pairs)y << 32) >> 32));
#endif
}

// The high half of the product of 32-bit lanes.
template <class V>
HLITE_INLINE V multiply_high(V x, V y) {
  using Pairs = Vec<uint64_t, kLanesOf<V> / 2>;
  const Pairs odd = even_products((V)((Pairs)x >> 32), (V)((Pairs)y >> 32));
  return (V)(even_products(x, y) >> 32 | (odd & ~uint64_t{0} << 32));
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

template <class U, class Shift>
void add_shift(Table& table, const char* name, Shift shift) {
  table.light<U, U>({name, kWidthName<U>}, shift);
  table.light<U, Scalar<U>>({name, kWidthName<U>},
                            [](auto x, auto amount) { return Shift{}(x, amount[0]); });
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
  if constexpr (sizeof(U) >= 4) {
    add_shift<U>(table, "shift_left", HLITE_CALL(op::shift_left));
    add_shift<U>(table, "shift_right_logical", HLITE_CALL(op::shift_right_logical));
    add_shift<U>(table, "shift_right_arithmetic", HLITE_CALL(op::shift_right_arithmetic));
    table.per_element<U>({"count_leading_zeros", width}, 1,
                         [](U x) -> U { return std::countl_zero(x); });
    table.per_element<U>({"popcnt", width}, 1, [](U x) -> U { return std::popcount(x); });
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
