// The complement and the inverse of the error function.
#pragma once

#include "simd/math/exponential.h"
#include "simd/math/logarithm.h"

namespace hlite::math {

// erfc(z) = e^(-z^2) / (1 + z (sqrt(pi) - P(z) / Q(z))), for f32 and 0 <= z <= 10.1. The last
// product alone may be subnormal.
template <class V>
HLITE_INLINE V erfc_by_ratio(V z) {
  constexpr int kMore = 32;
  constexpr float kLarge = int64_t{1} << kMore;
  const auto [n, power] = NearestPower(z * z, -std::numbers::log2e, kMore);
  const V r = madd(n, -kLn2<float>[1], madd(-z, z, n * -kLn2<float>[0]));
  const V ratio = horner(z, kErfcNumerator) / horner(z, kErfcDenominator);
  const V slope = madd(ratio, -kLarge, 2 * kHalfRootPi<float>[0] * kLarge);
  return (growth_by(r) + 1) / madd(z, slope, kLarge) * power;
}

// erfc(z) = e^(-z^2) (1 + rest) / (1 + 2z), with z^2 exact, as the exponential magnifies its error.
template <class V>
HLITE_INLINE V erfc(V x) {
  constexpr ElementOf<V> kVanishes = by_width<V>(10.1, 27.3), kCentre = by_width<V>(2, 4);
  const V z = at_most(abs(at_least(x, -6)), kVanishes);
  if constexpr (kSingle<V> && kHasFma) {
    const V tail = erfc_by_ratio(z);
    return x < 0 ? 2 - tail : tail;
  }
  const V u = z / (z + kCentre);
  const V rest = u * polynomial(u - 0.5, kErfc<ElementOf<V>>);
  const DoubleWord<V> exponent = exact_product(z, -z);
  const ExpTerms terms(exponent.high, exponent.low);
  const V growth = terms.head + terms.tail;
  const V tail = scale((1 + madd(growth, rest, growth + rest)) / madd(z, 2, 1), terms.n);
  return x < 0 ? 2 - tail : tail;
}

// erf_inv(x) / x is nearly linear in w = -log(1 - x^2) at first, and later in its root (Giles,
// 2010).
template <class V>
HLITE_INLINE V erf_inv(V x) {
  using T = ElementOf<V>;
  const V z = abs(x), w = -log(residual(lanes<V>(1), z, z));
  const V ratio = madd(w, polynomial(w - 3, kErfInv<T>), kHalfRootPi<T>[1]);
  V result = madd(z, kHalfRootPi<T>[0], z * ratio);
  if (any(w > 6.25)) [[unlikely]] {
    const V root = sqrt(w);
    const V far = root + polynomial(root - by_width<V>(3.25, 4.25), kFarErfInv<T>);
    result = w == kInfinity<V> ? w : w > 6.25 ? far : result;
  }
  return flip_sign(result, x);
}

}  // namespace hlite::math
