// The exponential and the functions made from it.
#pragma once

#include <numbers>

#include "simd/math/coefficients.h"
#include "simd/math/floats.h"

namespace hlite::math {

// e^x is zero below minus this, and infinite above it.
template <class V>
inline constexpr ElementOf<V> kExpLimit = by_width<V>(104, 746);

// The whole number n that is nearest to x * factor, and 2^n if that is a normal number.
template <class V>
struct NearestPower {
  HLITE_INLINE NearestPower(V x, double factor, int more = 0) {
    const ElementOf<V> rounder = kRounder<V> + kExponentBias<V> + more;
    const V biased = madd(x, factor, rounder);
    n = biased - rounder;
    power = (V)((Unsigned<V>)biased << kMantissaBits<V>);
  }

  V n, power;  // With `more`, the power is 2^(n + more).
};

template <class V>
HLITE_INLINE V nearest_multiple_of_ln2(V x) {
  return NearestPower(x, std::numbers::log2e).n;
}

// e^x is a normal number between minus this and this.
template <class V>
inline constexpr ElementOf<V> kNormalExpLimit = by_width<V>(86, 707);

// e^r - 1 for a remainder r after multiples of ln 2, with an error that is small beside one.
template <class V>
HLITE_INLINE V growth_by(V r) {
  return madd(r * r, polynomial(r, kExp<ElementOf<V>>), r);
}

// e^x / 2^n - 1, where n is x's nearest multiple of ln 2.
template <class V>
HLITE_INLINE V exp_fraction(V x, V n) {
  using T = ElementOf<V>;
  return growth_by(madd(n, -kLn2<T>[1], madd(n, -kLn2<T>[0], x)));
}

// e^x for |x| up to kExpLimit.
template <class V>
HLITE_INLINE V exp_in_range(V x) {
  const V n = nearest_multiple_of_ln2(x);
  return scale(exp_fraction(x, n) + 1, n);
}

// The same bits in fewer steps, for NaN and for |x| up to kNormalExpLimit.
template <class V>
HLITE_INLINE V normal_exp(V x) {
#if defined(__AVX512F__)
  return exp_in_range(x);
#else
  const auto [n, power] = NearestPower(x, std::numbers::log2e);
  const V fraction = exp_fraction(x, n);
  return kHasFma ? madd(fraction, power, power) : (fraction + 1) * power;
#endif
}

// Masked logits are common, and underflow is slow on some processors, so arguments that give zero
// skip it.
template <bool kMayOverflow = true, class V>
HLITE_INLINE V exp(V x) {
#if !defined(__AVX512F__)
  if (!any(abs(x) > kNormalExpLimit<V>)) [[likely]] {
    return normal_exp(x);
  }
#endif
  if constexpr (kMayOverflow) x = at_most(x, kExpLimit<V>);
  const auto vanishes = x < -kExpLimit<V>;
#if defined(__AVX512F__)
  return vanishes ? V{} : exp_in_range(x);  // The last instruction is masked.
#else
  return vanishes ? V{} : exp_in_range(vanishes ? V{} : x);
#endif
}

template <class V>
HLITE_INLINE V exp_without_overflow(V x) {
  return exp<false>(x);
}

template <class V>
HLITE_INLINE V exp2(V x) {
  constexpr ElementOf<V> kLimit = by_width<V>(151, 1076);
  const auto vanishes = x < -kLimit;
  const V bounded = vanishes ? V{} : at_most(x, kLimit);
  const V n = round<kNearestEven>(bounded), r = bounded - n;
  return vanishes ? V{} : scale(madd(r, polynomial(r, kExp2<ElementOf<V>>), 1), n);
}

// e^(x + low) = 2^n * (1 + head + tail), where head is exact and tail is small beside it.
template <class V>
struct ExpTerms {
  HLITE_INLINE explicit ExpTerms(V x, V low = -V{}) : n(nearest_multiple_of_ln2(x)) {
    using T = ElementOf<V>;
    head = madd(n, -kLn2<T>[0], x);
    const V correction = madd(n, -kLn2<T>[1], low), r = head + correction;
    tail = madd(r * r, polynomial(r, kExpm1<T>), correction);
  }

  // The factor beside 2^n.
  HLITE_INLINE DoubleWord<V> mantissa() const {
    const auto [high, low] = ordered_sum(lanes<V>(1), head);
    return ordered_sum(high, low + tail);
  }

  V n, head, tail;
};

// Its error before the last rounding is far below half an ULP, so exact results come out exact.
template <class V>
HLITE_INLINE V exp_in_range(DoubleWord<V> x) {
  const ExpTerms terms(x.high, x.low);
  return scale(terms.mantissa().high, terms.n);
}

template <class V>
HLITE_INLINE V expm1(V x) {
  const ExpTerms terms(at_least(at_most(x, kExpLimit<V>), -40));
  const V scaled_one = power_of_two(-at_most(terms.n, 64));
  const auto [high, low] = ordered_sum(1 - scaled_one, terms.head);
  return copy_sign(scale(high + (low + terms.tail), terms.n), x);
}

template <class V>
HLITE_INLINE V logistic(V x) {
  const V small = exp_without_overflow(-abs(x)), numerator = x < 0 ? small : lanes<V>(1);
  // One Newton step makes up for the rounding of 1 + small as well.
  const V inverse = rough_reciprocal(1 + small), estimate = numerator * inverse;
  return madd(madd(-estimate, small, numerator - estimate), inverse, estimate);
}

// Like `polynomial`, in fewer steps, each of which waits for the one before.
template <class V, class Coefficient, size_t kCount>
HLITE_INLINE V horner(V x, const std::array<Coefficient, kCount>& coefficients) {
  V sum = lanes<V>(coefficients.back());
#pragma GCC unroll 16
  for (size_t left = kCount - 1; left > 0; --left) sum = madd(sum, x, coefficients[left - 1]);
  return sum;
}

// x + x^3 P(x^2)
template <class V>
HLITE_INLINE V odd_series(V x, const auto& coefficients) {
  const V square = x * x;
  return madd(x * square, polynomial(square, coefficients), x);
}

#if defined(__AVX512F__)
// Takes half the work of the general formulas, where a table lookup is one instruction.
template <class V>
HLITE_INLINE V piecewise(V x, const Pieces& pieces) {
  const V magnitude = at_most(abs(x), pieces.limit);
  const Unsigned<V> piece = (Unsigned<V>)(magnitude + pieces.offset) >> 20;
  const auto c = [&](int power) { return look_up(pieces.coefficients[power], piece); };
  const V t = magnitude - look_up(pieces.centres, piece), square = t * t;
  const V rest = madd(madd(t, c(5), c(4)), square, madd(t, c(3), c(2)));
  return flip_sign(madd(t, c(1), madd(square, rest, c(0))), x);
}
#endif

// tanh(c + r) = t + (1 - t^2) / (coth(r) + t), where t = tanh(c). For c = n ln(2) / 2, that is
// (2^n - 1) / (2^n + 1).
template <class V>
HLITE_INLINE V tanh_by_addition(V x) {
  const V bounded = at_least(at_most(x, 10), -10);
  const auto [n, power] = NearestPower(bounded, 2 * std::numbers::log2e);
  const V r = madd(n, -std::numbers::ln2 / 2, bounded);
  const V t = (1 - power) / (-1 - power);  // Its zero is -0, which keeps the sign of either zero.
  const V divisor = madd(r, madd(r, polynomial(r * r, kCoth), t), 1);
  return madd(madd(-t, t, 1), r / divisor, t);
}

template <class V>
HLITE_INLINE V tanh(V x) {
#if defined(__AVX512F__)
  if constexpr (kSingle<V>) return piecewise(x, kTanhPieces);
#endif
  if constexpr (kSingle<V> && kHasFma) return tanh_by_addition(x);
  const V magnitude = at_most(abs(x), 20);
  const V near_one = 1 - 2 / (normal_exp(magnitude + magnitude) + 1);
  const V near_zero = odd_series(magnitude, kTanh<ElementOf<V>>);
  return flip_sign(magnitude < 0.625 ? near_zero : near_one, x);
}

// (e^x + kSign * e^-x) / 2 for x >= 0.
template <int kSign, class V>
HLITE_INLINE V half_exp_sum(V x) {
  const ExpTerms terms(at_most(x, kExpLimit<V>));
  const auto [high, low] = terms.mantissa();
  const V mirrored = power_of_two(-2 * at_most(terms.n, 32)) / high;
  return scale(high + (low + kSign * mirrored), terms.n - 1);
}

template <class V>
HLITE_INLINE V cosh(V x) {
  return half_exp_sum<1>(abs(x));
}

template <class V>
HLITE_INLINE V sinh(V x) {
  const V magnitude = abs(x), near_zero = odd_series(magnitude, kSinh<ElementOf<V>>);
  return flip_sign(magnitude < 1 ? near_zero : half_exp_sum<-1>(magnitude), x);
}

template <class V>
HLITE_INLINE V erf(V x) {
#if defined(__AVX512F__)
  if constexpr (kSingle<V>) return piecewise(x, kErfPieces);
#endif
  using T = ElementOf<V>;
  const V magnitude = at_most(abs(x), by_width<V>(4, 6));
  if constexpr (kSingle<V> && kHasFma) {
    // 1 - e^-y, for the y that gives erfc.
    const V y = madd(magnitude, horner(magnitude, kErfExponent), magnitude);
    const auto [n, power] = NearestPower(y, -std::numbers::log2e);
    return flip_sign(madd(growth_by(madd(n, -std::numbers::ln2, -y)), -power, 1 - power), x);
  }
  const V near_zero = madd(magnitude, polynomial(magnitude * magnitude, kErf<T>), magnitude);
  const V near_one = 1 - normal_exp(polynomial(magnitude - 1, kLogErfc<T>));
  return flip_sign(magnitude < 1 ? near_zero : near_one, x);
}

}  // namespace hlite::math
