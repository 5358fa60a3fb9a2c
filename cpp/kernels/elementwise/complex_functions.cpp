// The commonest functions of complex numbers, on vectors. An element that is not ordinary goes to
// the formula for single numbers.
#include "kernels/elementwise/table.h"
#include "simd/lanes.h"
#include "simd/math/complex.h"
#include "simd/math/exponential.h"
#include "simd/math/trigonometry.h"
#include "simd/shuffles.h"
#include "simd/transpose.h"

namespace hlite::elementwise {
namespace {

using math::complex::c128;
using V = Vec<double>;
using Mask = math::Signed<V>;
using Z = math::Complex<V>;
constexpr int kCount = kLanes<double>;

// No product or quotient of a few such numbers leaves the normal range.
HLITE_INLINE Mask is_moderate(V x) {
  return (math::abs(x) < 0x1p200) & ((math::abs(x) > 0x1p-200) | (x == 0));
}

HLITE_INLINE Mask is_moderate(Z z) { return is_moderate(z.re) & is_moderate(z.im); }

struct Exponential {
  static HLITE_INLINE Mask is_ordinary(Z z) {
    return (math::abs(z.re) < 700) & (math::abs(z.im) < math::ReducedAngle<V>::kLimit);
  }
  static HLITE_INLINE Z of(Z z) {
    const V radius = math::exp(z.re);
    const math::ReducedAngle<V> angle(math::abs(z.im));
    return {radius * angle.sine(1), radius * math::flip_sign(angle.sine(0), z.im)};
  }
  static c128 of_one(c128 z) { return math::complex::exponential(z); }
};

// Smith's method, as in the C library, so that zeros have the same signs.
struct Divide {
  static HLITE_INLINE Mask is_ordinary(Z a, Z b) {
    return is_moderate(a) & is_moderate(b) & ((b.re != 0) | (b.im != 0));
  }
  static HLITE_INLINE Z of(Z a, Z b) {
    const Mask is_steep = math::abs(b.re) < math::abs(b.im);
    const V small = is_steep ? b.re : b.im, large = is_steep ? b.im : b.re;
    const V ratio = small / large, divisor = small * ratio + large;
    const V x = a.re * ratio, y = a.im * ratio;
    return {(is_steep ? x + a.im : y + a.re) / divisor, (is_steep ? y - a.re : a.im - x) / divisor};
  }
  static c128 of_one(c128 a, c128 b) { return math::complex::divide(a, b); }
};

// The first `count` numbers at `place`.
template <class T>
HLITE_INLINE Z read(const void* place, int64_t count) {
  using Half = Vec<T, kCount>;
  const auto half = [&](int64_t first) {
    const T* parts = static_cast<const T*>(place) + first;
    if (count == kCount) [[likely]]
      return load<Half>(parts);
    return load_first<Half>(parts, std::clamp<int64_t>(2 * count - first, 0, kCount));
  };
  const Half halves[] = {half(0), half(kCount)};
  const Half re = pick_lanes<2, 0>(halves), im = pick_lanes<2, 1>(halves);
  return {math::convert<double>(re), math::convert<double>(im)};
}

template <class T>
HLITE_INLINE void write(void* place, Z z, int64_t count) {
  const auto re = math::convert<T>(z.re), im = math::convert<T>(z.im);
  T* parts = static_cast<T*>(place);
  if (count == kCount) [[likely]] {
    store(parts, interleave<0>(re, im));
    store(parts + kCount, interleave<1>(re, im));
  } else {
    store_first(parts, interleave<0>(re, im), std::min<int64_t>(2 * count, kCount));
    store_first(parts + kCount, interleave<1>(re, im), std::max<int64_t>(2 * count - kCount, 0));
  }
}

template <class Function, class... Operands>
__attribute__((noinline)) void mend(Z& result, Mask is_ordinary, Operands... z) {
  for (int lane = 0; lane < kCount; ++lane) {
    if (is_ordinary[lane]) continue;
    const c128 one = Function::of_one(c128{z.re[lane], z.im[lane]}...);
    result.re[lane] = one.re;
    result.im[lane] = one.im;
  }
}

template <class Function, class T, int kArity>
void complex_loop(void* out, const void* a, const void* b, const void*, int64_t count) {
  for (int64_t done = 0; done < count; done += kCount) {
    const int64_t rest = std::min<int64_t>(kCount, count - done);
    const auto at = [&](const void* first) { return static_cast<const T*>(first) + 2 * done; };
    const auto apply = [&](auto... z) __attribute__((always_inline)) {
      Z result = Function::of(z...);
      const Mask is_ordinary = Function::is_ordinary(z...);
      if (math::any(~is_ordinary)) [[unlikely]] {
        Z mended = result;
        mend<Function>(mended, is_ordinary | (lane_numbers<Mask>() >= rest), z...);
        result = mended;
      }
      write<T>(static_cast<T*>(out) + 2 * done, result, rest);
    };
    if constexpr (kArity == 1) apply(read<T>(at(a), rest));
    if constexpr (kArity == 2) apply(read<T>(at(a), rest), read<T>(at(b), rest));
  }
}

void abs_loop(void* out, const void* a, const void*, const void*, int64_t count) {
  for (int64_t done = 0; done < count; done += kCount) {
    const int64_t rest = std::min<int64_t>(kCount, count - done);
    const Z z = read<double>(static_cast<const c128*>(a) + done, rest);
    const V x = math::abs(z.re), y = math::abs(z.im), large = x < y ? y : x, small = x < y ? x : y;
    V result = math::sqrt(multiply_add(large, large, small * small));
    if (const Mask is_odd = ~is_moderate(z); math::any(is_odd)) [[unlikely]] {
      const auto of_one = [](double re, double im) { return op::abs(c128{re, im}); };
      result = math::patch_lanes(result, is_odd, of_one, z.re, z.im);
    }
    double* place = static_cast<double*>(out) + done;
    rest == kCount ? store(place, result) : store_first(place, result, rest);
  }
}

template <class T>
void add_functions(Table& table) {
  constexpr const char* type = kTypeName<math::Complex<T>>;
  constexpr Table::Operand z{2 * sizeof(T), false};
  table.insert({"exponential", type}, complex_loop<Exponential, T, 1>, z.width, {z}, 12);
  table.insert({"divide", type}, complex_loop<Divide, T, 2>, z.width, {z, z}, 5);
}

}  // namespace

void add_complex_function_loops(Table& table) {
  add_functions<float>(table);
  add_functions<double>(table);
  table.insert({"abs.c128"}, abs_loop, sizeof(double), {{sizeof(c128), false}}, 3);
}

}  // namespace hlite::elementwise
