// Loops on complex numbers. Sums and products are vectorised.
#include "simd/math/complex.h"

#include "kernels/elementwise/table.h"

namespace hlite::elementwise {
namespace {

using math::complex::c128;

// Even lanes keep the real part of a product, and odd lanes the imaginary part.
template <class V>
V multiply(V a, V b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    const auto left = op::complex(__builtin_shufflevector(a, a, (kLane & ~1)...),
                                  __builtin_shufflevector(a, a, (kLane | 1)...));
    const V swapped = __builtin_shufflevector(b, b, (kLane ^ 1)...);
    return __builtin_shufflevector(op::multiply(left, op::complex(b, swapped)).re,
                                   op::multiply(left, op::complex(swapped, b)).im,
                                   (kLane + kLane % 2 * kLanesOf<V>)...);
  }(std::make_integer_sequence<int, kLanesOf<V>>());
}

template <class T>
void add_arithmetic(Table& table) {
  constexpr const char* type = kTypeName<math::Complex<T>>;
  table.interleaved<T, T>({"add", type}, HLITE_CALL(op::add));
  table.interleaved<T, T>({"subtract", type}, HLITE_CALL(op::subtract));
  table.interleaved<T, T>({"multiply", type}, HLITE_CALL(multiply));
  table.interleaved<T>({"negate", type}, HLITE_CALL(op::negate));
}

// A c64 fits a 64-bit lane, with its real part in the low half.
template <class U>
auto low_float(U lanes) {
  return (Vec<float, kLanesOf<U>>)math::convert<uint32_t>(lanes);
}

void add_parts(Table& table) {
  table.light<uint64_t>({"real.c64"}, HLITE_CALL(low_float));
  table.light<uint64_t>({"imag.c64"}, [](auto z) { return low_float(z >> 32); });
  table.heavy<uint64_t>({"abs.c64"}, 20, [](auto z) {
    const auto x = math::convert<double>(low_float(z));
    const auto y = math::convert<double>(low_float(z >> 32));
    const auto xx = x * x, yy = y * y;
    constexpr double kInfinity = std::numeric_limits<double>::infinity();  // Wins over a NaN.
    return math::convert<float>(math::sqrt(xx == kInfinity ? xx : yy == kInfinity ? yy : xx + yy));
  });
  table.light<uint32_t, uint32_t>({"complex.f32"}, [](auto x, auto y) {
    return math::convert<uint64_t>(x) | math::convert<uint64_t>(y) << 32;
  });

  table.per_element<c128>({"real.c128"}, 1, HLITE_CALL(op::real));
  table.per_element<c128>({"imag.c128"}, 1, HLITE_CALL(op::imag));
  table.per_element<double, double>({"complex.f64"}, 1, HLITE_CALL(op::complex));
}

}  // namespace

void add_complex_loops(Table& table) {
  add_arithmetic<float>(table);
  add_arithmetic<double>(table);
  add_parts(table);
  HLITE_VISIT_DECLARATIONS(table);
}

}  // namespace hlite::elementwise
