// Real and complex vectors behind one set of functions. Their lanes hold the same element of
// several small matrices, or several elements of a large one.
#pragma once

#include <limits>
#include <type_traits>

#include "kernels/linalg/matrix.h"
#include "kernels/split.h"
#include "simd/lanes.h"
#include "simd/math/floats.h"

namespace hlite::linalg {

template <class T, int kCount = kLanes<RealOf<T>>>
using Number =
    std::conditional_t<kParts<T> == 2, Split<Vec<RealOf<T>, kCount>>, Vec<RealOf<T>, kCount>>;
// Such a vector's real parts, and integers of the same size.
template <class T>
using Reals = Vec<RealOf<T>>;
template <class T>
using Integers = math::Signed<Reals<T>>;
template <class T>
inline constexpr int kNumberLanes = kLanes<RealOf<T>>;

template <class N>
inline constexpr bool kIsSplit = requires(N x) { x.im; };

using hlite::conjugate;
using math::any;

template <class N>
  requires(!kIsSplit<N>)
HLITE_INLINE N conjugate(N x) {
  return x;
}

template <class N>
HLITE_INLINE auto real_part(N x) {
  if constexpr (kIsSplit<N>) {
    return x.re;
  } else {
    return x;
  }
}

template <class N>
HLITE_INLINE auto imaginary_part(N x) {
  if constexpr (kIsSplit<N>) {
    return x.im;
  } else {
    return N{};
  }
}

template <class N>
using RealsOf = decltype(real_part(N{}));

// A real N drops `im`.
template <class N>
HLITE_INLINE N from_parts(RealsOf<N> re, RealsOf<N> im = RealsOf<N>{}) {
  if constexpr (kIsSplit<N>) {
    return {re, im};
  } else {
    return re;
  }
}

template <class T>
HLITE_INLINE Number<T> repeated(const T& value) {
  return from_parts<Number<T>>(splat<Reals<T>>(std::real(value)),
                               splat<Reals<T>>(std::imag(value)));
}

template <class T>
HLITE_INLINE T lane_of(const Number<T>& x, int64_t lane) {
  const RealOf<T>* const parts = reinterpret_cast<const RealOf<T>*>(&x) + lane;
  if constexpr (kParts<T> == 2) {
    return {parts[0], parts[kNumberLanes<T>]};
  } else {
    return parts[0];
  }
}

// As load_part and store_part.
template <class T>
HLITE_INLINE Number<T> load_numbers(const T* place, int64_t count = kNumberLanes<T>) {
  if constexpr (kParts<T> == 2) {
    return load_split(place, count);
  } else {
    return load_part<Number<T>>(place, count);
  }
}

template <class T>
HLITE_INLINE void store_numbers(T* place, Number<T> x, int64_t count = kNumberLanes<T>) {
  if constexpr (kParts<T> == 2) {
    store_split(place, x, count);
  } else {
    store_part(place, x, count);
  }
}

template <class Mask, class N>
HLITE_INLINE N choose(Mask mask, N yes, N no) {
  return from_parts<N>(mask ? real_part(yes) : real_part(no),
                       mask ? imaginary_part(yes) : imaginary_part(no));
}

template <class Mask, class N>
HLITE_INLINE void swap_where(Mask mask, N& a, N& b) {
  const N old_a = a, old_b = b;
  a = choose(mask, old_b, old_a);
  b = choose(mask, old_a, old_b);
}

// The sum of the lanes, in every lane.
template <class N, int kDistance = kLanesOf<RealsOf<N>> / 2>
HLITE_INLINE N sum_of_lanes(N x) {
  if constexpr (kDistance == 0) {
    return x;
  } else {
    return sum_of_lanes<N, kDistance / 2>(x +
                                          from_parts<N>(swap_lanes<kDistance>(real_part(x)),
                                                        swap_lanes<kDistance>(imaginary_part(x))));
  }
}

// |re| + |im|, by which LAPACK compares pivots too.
template <class N>
HLITE_INLINE RealsOf<N> magnitude(N x) {
  if constexpr (kIsSplit<N>) {
    return math::abs(x.re) + math::abs(x.im);
  } else {
    return math::abs(x);
  }
}

// sum + |x|^2.
template <class N>
HLITE_INLINE RealsOf<N> add_square(RealsOf<N> sum, N x) {
  sum = multiply_add(real_part(x), real_part(x), sum);
  return kIsSplit<N> ? multiply_add(imaginary_part(x), imaginary_part(x), sum) : sum;
}

// A normal power of two near `size`, and its reciprocal, which brings numbers of that size to where
// their squares neither overflow nor vanish.
template <class V>
struct Unit {
  HLITE_INLINE explicit Unit(V size) {
    using Bits = math::Unsigned<V>;
    constexpr ElementOf<V> kLeast = math::Limits<V>::min();
    size = size > kLeast ? size : kLeast;
    size = size < 1 / kLeast ? size : 1 / kLeast;
    value = (V)((Bits)size & (Bits)splat<V>(math::Limits<V>::infinity()));
    reciprocal = (V)(2 * (Bits)splat<V>(1) - (Bits)value);
  }

  V value, reciprocal;
};

// Divides many numbers by one.
template <class N>
class Divisor {
 public:
  HLITE_INLINE explicit Divisor(N x) {
    if constexpr (kIsSplit<N>) {
      const auto re = math::abs(x.re), im = math::abs(x.im);
      size_ = re > im ? re : im;
      x = x / size_;
      turn_ = conjugate(x) / add_square(RealsOf<N>{}, x);
    } else {
      size_ = x;
    }
  }

  friend HLITE_INLINE N operator/(N x, const Divisor& divisor) {
    if constexpr (kIsSplit<N>) x = x * divisor.turn_;
    return x / divisor.size_;
  }

 private:
  RealsOf<N> size_;
  N turn_{};
};

}  // namespace hlite::linalg
