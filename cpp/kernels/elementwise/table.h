// Turns formulas into the loops of loops.h, and files them by name.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <unordered_map>

#include "kernels/elementwise/loops.h"
#include "simd/declarations.h"
#include "simd/vec.h"

namespace hlite::elementwise {

// Marks an operand of which a loop reads one element.
template <class T>
struct Scalar {};

template <class T>
struct Input {
  using Element = T;
  static constexpr bool kIsScalar = false;

  explicit Input(const void* place) : data(static_cast<const T*>(place)) {}
  template <int N>
  Vec<T, N> vector(int64_t at) const {
    return load<Vec<T, N>>(data + at);
  }
  template <int N>
  Vec<T, N> first(int64_t at, int64_t count) const {
    return load_first<Vec<T, N>>(data + at, count);
  }
  T element(int64_t at) const { return load<T>(data + at); }

  const T* data;
};

template <class T>
struct Input<Scalar<T>> {
  using Element = T;
  static constexpr bool kIsScalar = true;

  explicit Input(const void* place) : value(load<T>(place)) {}
  template <int N>
  Vec<T, N> vector(int64_t) const {
    return splat<Vec<T, N>>(value);
  }
  template <int N>
  Vec<T, N> first(int64_t at, int64_t) const {
    return vector<N>(at);
  }
  T element(int64_t) const { return value; }

  T value;
};

// How a loop applies its formula.
enum class Style {
  kLight,       // To vectors. So short that the loop is unrolled.
  kHeavy,       // To vectors. So long that the code holds it once.
  kPerElement,  // To plain numbers.
};

#if defined(__AVX512BW__)
inline constexpr bool kHasMaskedAccess = true;
#else
inline constexpr bool kHasMaskedAccess = false;
#endif

template <class... Types>
inline constexpr int kLanesFor = kVectorBytes / std::max({sizeof(Types)...});

// The spare lanes of a last, partial vector hold zero.
template <Style kStyle, class Formula, class Result, class... Inputs>
HLITE_INLINE void map(Result* out, int64_t count, Inputs... inputs) {
  constexpr Formula formula;
  constexpr int N = kLanesFor<Result, typename Inputs::Element...>;
  int64_t i = 0;
  if constexpr (kStyle == Style::kPerElement) {
    for (; i < count; ++i) out[i] = formula(inputs.element(i)...);
  } else if constexpr (kStyle == Style::kHeavy) {
    for (; i < count; i += N) {
      const int64_t rest = count - i;
      const bool whole = __builtin_expect(rest >= N, true);
      const auto result =
          formula((whole ? inputs.template vector<N>(i) : inputs.template first<N>(i, rest))...);
      whole ? store(out + i, result) : store_first(out + i, result, rest);
    }
  } else {
    for (; i + 4 * N <= count; i += 4 * N) {
#pragma GCC unroll 4
      for (int j = 0; j < 4 * N; j += N) {
        store(out + i + j, formula(inputs.template vector<N>(i + j)...));
      }
    }
    for (; i + N <= count; i += N) store(out + i, formula(inputs.template vector<N>(i)...));
    if constexpr (kHasMaskedAccess) {
      if (const int64_t rest = count - i) {
        store_first(out + i, formula(inputs.template first<N>(i, rest)...), rest);
      }
    } else {
      for (; i < count; ++i) {
        store(out + i, formula(splat<Vec<typename Inputs::Element, N>>(inputs.element(i))...)[0]);
      }
    }
  }
}

// `kParts` consecutive lanes make one element.
template <Style kStyle, int kParts, class Formula, class Result, class... Inputs>
__attribute__((flatten)) void loop(void* out, const void* a, [[maybe_unused]] const void* b,
                                   [[maybe_unused]] const void* c, int64_t count) {
  const void* const places[] = {a, b, c};
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    map<kStyle, Formula>(static_cast<Result*>(out), kParts * count, Inputs(places[kIndex])...);
  }(std::index_sequence_for<Inputs...>());
}

template <class Formula, class... Operands>
__attribute__((noinline)) auto out_of_line(Operands... operands) {
  return Formula{}(operands...);
}

template <class T>
constexpr const char* kTypeName = nullptr;
// clang-format off
template <> inline constexpr const char* kTypeName<int8_t> = "s8";
template <> inline constexpr const char* kTypeName<int16_t> = "s16";
template <> inline constexpr const char* kTypeName<int32_t> = "s32";
template <> inline constexpr const char* kTypeName<int64_t> = "s64";
template <> inline constexpr const char* kTypeName<uint8_t> = "u8";
template <> inline constexpr const char* kTypeName<uint16_t> = "u16";
template <> inline constexpr const char* kTypeName<uint32_t> = "u32";
template <> inline constexpr const char* kTypeName<uint64_t> = "u64";
template <> inline constexpr const char* kTypeName<float> = "f32";
template <> inline constexpr const char* kTypeName<double> = "f64";
template <> inline constexpr const char* kTypeName<math::Complex<float>> = "c64";
template <> inline constexpr const char* kTypeName<math::Complex<double>> = "c128";
// clang-format on

template <class T>
constexpr const char* kWidthName = sizeof(T) == 1   ? "8"
                                   : sizeof(T) == 2 ? "16"
                                   : sizeof(T) == 4 ? "32"
                                                    : "64";

// Joined by dots, these make a primitive's name.
using Name = std::initializer_list<const char*>;

// Each method adds the loop of a formula on the given operand types. `cycles` is a rough cost of
// one use of the formula.
class Table {
 public:
  template <class... Operands>
  void light(Name name, auto formula) {
    on_vectors<Style::kLight, 1, decltype(formula), Input<Operands>...>(name, kLightCycles);
  }

  template <class... Operands>
  void heavy(Name name, int cycles, auto formula) {
    on_vectors<Style::kHeavy, 1, decltype(formula), Input<Operands>...>(name, cycles);
  }

  // On complex numbers, as vectors in which real and imaginary parts alternate.
  template <class... Parts>
  void interleaved(Name name, auto formula) {
    on_vectors<Style::kHeavy, 2, decltype(formula), Input<Parts>...>(name, 4);
  }

  template <class... Operands>
  void per_element(Name name, int cycles, auto formula) {
    using Result = decltype(formula(Operands{}...));
    insert(name, loop<Style::kPerElement, 1, decltype(formula), Result, Input<Operands>...>,
           sizeof(Result), {Operand{sizeof(Operands), false}...}, cycles);
  }

  // A light binary formula, in forms vv and vs, and sv unless its operands may be swapped.
  template <class T>
  void commutative(Name name, auto formula) {
    light<T, T>(name, formula);
    if constexpr (sizeof(T) >= 4) light<T, Scalar<T>>(name, formula);
  }

  template <class T>
  void ordered(Name name, auto formula) {
    commutative<T>(name, formula);
    if constexpr (sizeof(T) >= 4) light<Scalar<T>, T>(name, formula);
  }

  // The table visits the declarations in formulas/ with these three.
  template <int kCycles, size_t... kOperand>
  void on_floats(const char* name, std::index_sequence<kOperand...>, auto formula) {
    const auto add = [&]<class T>(T) {
      constexpr Style kStyle = kCycles <= kLightCycles ? Style::kLight : Style::kHeavy;
      on_vectors<kStyle, 1, decltype(formula), Input<math::Each<T, kOperand>>...>(
          {name, kTypeName<T>}, kCycles);
    };
    add(float{}), add(double{});
  }

  template <int kCycles, size_t... kOperand>
  void on_integers(const char* name, std::index_sequence<kOperand...>, auto formula) {
    const auto add = [&]<class T>(T) {
      per_element<math::Each<T, kOperand>...>({name, kTypeName<T>}, kCycles, formula);
    };
    add(int32_t{}), add(int64_t{}), add(uint32_t{}), add(uint64_t{});
  }

  template <int kCycles, size_t... kOperand, class Formula>
  void on_complex(const char* name, std::index_sequence<kOperand...>, Formula) {
    const auto add = [&]<class T>(T) {
      using Z = math::Complex<T>;
      per_element<math::Each<Z, kOperand>...>({name, kTypeName<Z>}, kCycles, [](auto... z) {
        return math::with_parts<T>(out_of_line<Formula>(math::with_parts<double>(z)...));
      });
    };
    add(float{}), add(double{});
  }

  struct Operand {
    int width;
    bool is_scalar;
  };

  // Of two loops with one name, the first stays.
  void insert(Name name, LoopFunction function, int result_width,
              std::initializer_list<Operand> operands, double cycles_an_element);

  std::unordered_map<std::string, ElementwiseLoop> loops;

 private:
  static constexpr int kLightCycles = 2;

  template <Style kStyle, int kParts, class Formula, class... Inputs>
  void on_vectors(Name name, int cycles) {
    constexpr int N = kLanesFor<typename Inputs::Element...>;
    using Result = ElementOf<decltype(Formula{}(Vec<typename Inputs::Element, N>{}...))>;
    insert(name, loop<kStyle, kParts, Formula, Result, Inputs...>, kParts * sizeof(Result),
           {Operand{kParts * sizeof(typename Inputs::Element), Inputs::kIsScalar}...},
           1.0 * cycles * kParts / N);
  }
};

void add_arithmetic_loops(Table& table);
void add_comparison_loops(Table& table);
void add_complex_function_loops(Table& table);
void add_complex_loops(Table& table);
void add_conversion_loops(Table& table);
void add_function_loops(Table& table);
void add_integer_loops(Table& table);
void add_special_loops(Table& table);

}  // namespace hlite::elementwise
