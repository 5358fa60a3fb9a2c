// Turning a line of codes into vectors of f32, exactly.
#pragma once

#include <type_traits>

#include "kernels/weights/panels.h"
#include "simd/lanes.h"
#include "simd/math/narrow_floats.h"
#include "simd/transpose.h"

namespace hlite::codes {

using V = Vec<float>;
using Words = Vec<uint32_t>;
inline constexpr int kWidth = kLanes<float>;
inline constexpr int kLineVectors = kPanelColumns / kWidth;

template <class T>
HLITE_INLINE Vec<T, kWidth> part_of(const std::byte* line, int vector) {
  return load<Vec<T, kWidth>>(line + vector * kWidth * sizeof(T));
}

HLITE_INLINE V to_float(Words words) { return math::convert<float>((Vec<int32_t>)words); }

// Lanes kFirst, kFirst + 2, ... of `a` and then `b`, for vectors of one or two blocks.
template <int kFirst>
HLITE_INLINE V every_other(V a, V b) {
  return shuffle(interleave_blocks<0>(a, b), interleave_blocks<1>(a, b), [](int lane) {
    return lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2 * kWidth + kFirst;
  });
}

// Each format has `widen(line, vector)`. It gets loops that do up to its `kMostScaling`, and tiles
// of up to `kFusedRows` rows read it straight into registers.
template <int kStoredBits, Scaling kScaling, int kRows>
struct Loops {
  static constexpr int kLineBytes = kPanelColumns * kStoredBits / 8;
  static constexpr Scaling kMostScaling = kScaling;
  static constexpr int kFusedRows = kRows;
  static constexpr bool kIsInteger = kScaling == Scaling::zero_and_scale;
};

// Integer formats also have a `rough` form of a line, which takes fewer instructions. Its columns
// may be in another order, and each vector is multiplied by a power of two, its `rough_unit`.

template <class Format>
HLITE_INLINE V quickest(const std::byte* line, int vector) {
  if constexpr (Format::kIsInteger) {
    return Format::rough(line, vector);
  } else {
    return Format::widen(line, vector);
  }
}

template <class Format>
HLITE_INLINE void refine(V* line) {
#pragma GCC unroll 4
  for (int at = 0; at < kLineVectors; ++at) line[at] *= 1 / Format::rough_unit(at);
  Format::from_rough_order(line);
}

template <class Format>
HLITE_INLINE void roughen(V* line) {
  Format::to_rough_order(line);
#pragma GCC unroll 4
  for (int at = 0; at < kLineVectors; ++at) line[at] *= Format::rough_unit(at);
}

// These sums stay finite only while what is added is moderate: below 2^48, or 2^16 for zero points.
HLITE_INLINE V with_magnified(V sum, V x) { return multiply_add(x, splat<V>(0x1p80f), sum); }
HLITE_INLINE V with_zero_magnified(V sum, V zero) { return with_magnified(sum, zero * 0x1p32f); }
HLITE_INLINE bool is_finite(V x) { return !math::any(x - x != 0); }

struct Singles : Loops<32, Scaling::none, 0> {
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return part_of<float>(line, vector);
  }
};

// Only for zero points that f32 holds.
template <class T>
struct WideIntegers : Loops<8 * sizeof(T), Scaling::none, 0> {
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return math::convert<float>(math::convert<int32_t>(part_of<T>(line, vector)));
  }
};

// One to a byte, in its low bits.
template <int kBits, bool kIsSigned>
struct Integers : Loops<8, Scaling::zero_and_scale,
                        kBits == 8   ? 4
                        : kBits == 4 ? 2
                                     : 0> {
  static constexpr Type kType = kBits == 8   ? (kIsSigned ? Type::s8 : Type::u8)
                                : kBits == 4 ? (kIsSigned ? Type::s4 : Type::u4)
                                             : (kIsSigned ? Type::s2 : Type::u2);
  static constexpr bool kIsShifted = kIsSigned && kBits < 8;

  static constexpr float rough_unit(int) { return kIsShifted ? 1u << (32 - kBits) : 1; }
  static HLITE_INLINE V rough(const std::byte* line, int vector) {
    using Byte = std::conditional_t<kIsSigned && kBits == 8, int8_t, uint8_t>;
    auto words = (Words)math::convert<int32_t>(part_of<Byte>(line, vector));
    if constexpr (kIsShifted) words <<= 32 - kBits;
    if constexpr (!kIsSigned && kBits < 8) words &= (1 << kBits) - 1;
    return to_float(words);
  }
  static HLITE_INLINE void to_rough_order(V*) {}
  static HLITE_INLINE void from_rough_order(V*) {}
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return rough(line, vector) * (1 / rough_unit(vector));
  }
};

// In the rough form, two vectors take the low and the high halves of the same bytes. Where one
// vector holds a line, its lanes take turns between the line's two words.
template <bool kIsSigned>
struct Nibbles : Loops<4, Scaling::zero_and_scale, 4> {
  static HLITE_INLINE V value_of_high_nibbles(Words words) {
    return to_float(kIsSigned ? (Words)((Vec<int32_t>)words >> 28) : words >> 28);
  }
  static HLITE_INLINE V value_of_low_nibbles(Words words) {
#if defined(__AVX512F__)
    const V values = value_of_high_nibbles(lane_numbers<Words>() << 28);
    return _mm512_permutexvar_ps((__m512i)words, values);
#else
    return value_of_high_nibbles(words << 28);
#endif
  }

  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    const Words columns = lane_numbers<Words>() + vector * kWidth;
    Words words = splat<Words>(load<uint32_t>(line + vector * kWidth / 8 * 4));
    if constexpr (kWidth > 8) words = columns < 8 ? words : splat<Words>(load<uint32_t>(line + 4));
    return value_of_high_nibbles(words << (28 - 4 * (columns & 7)));
  }
  static constexpr float rough_unit(int vector) {
    return vector % 2 == 1 ? 16 : kIsSigned && kLineVectors > 1 ? 1 << 28 : 1;
  }
  static HLITE_INLINE V rough(const std::byte* line, int vector) {
    if constexpr (kLineVectors == 1) {
      const auto words = (Words)splat<Vec<uint64_t>>(load<uint64_t>(line));
      return value_of_low_nibbles(words >> lane_numbers<Words>() / 2 * 4);
    }
    using Byte = std::conditional_t<kIsSigned, int8_t, uint8_t>;
    const auto bytes = (Words)math::convert<int32_t>(part_of<Byte>(line, vector / 2));
    return to_float(vector % 2 == 1 ? bytes & ~15u : kIsSigned ? bytes << 28 : bytes & 15);
  }
  static HLITE_INLINE void from_rough_order(V* line) {
    if constexpr (kLineVectors == 1) {
      *line = shuffle(*line, *line, [](int column) { return column % 8 * 2 + column / 8; });
    }
#pragma GCC unroll 2
    for (int at = 0; at + 1 < kLineVectors; at += 2) {
      const V low = line[at], high = line[at + 1];
      line[at] = interleave<0>(low, high);
      line[at + 1] = interleave<1>(low, high);
    }
  }
  static HLITE_INLINE void to_rough_order(V* line) {
    if constexpr (kLineVectors == 1) {
      *line = shuffle(*line, *line, [](int lane) { return lane / 2 + lane % 2 * 8; });
    }
#pragma GCC unroll 2
    for (int at = 0; at + 1 < kLineVectors; at += 2) {
      const V low = every_other<0>(line[at], line[at + 1]);
      line[at + 1] = every_other<1>(line[at], line[at + 1]);
      line[at] = low;
    }
  }
};

template <class Format>
struct Halves : Loops<16, Scaling::none, 4> {
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return Format::widen(part_of<uint16_t>(line, vector));
  }
};

template <class Format>
struct SmallFloats : Loops<8, Scaling::none, 0> {
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return Format::widen(part_of<uint8_t>(line, vector));
  }
};

// These two go by way of f16, which processors widen in one instruction.
template <bool kIsE5m2>
struct CommonF8 : Loops<8, Scaling::scale, 2> {
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    using Shorts = Vec<uint16_t, kPanelColumns>;
    Shorts halves = (Shorts)math::convert<int16_t>(load<Vec<int8_t, kPanelColumns>>(line));
    if constexpr (kIsE5m2) {
      halves <<= 8;
    } else {
      // The sign's copy in the top of the exponent goes. Only NaN's code then carries into it.
      halves = halves << 7 & 0xBF80;
      halves |= (halves + 0x80) & 0x4000;
    }
    const V wide =
        format::f16::widen(part_of<uint16_t>(reinterpret_cast<std::byte*>(&halves), vector));
    return kIsE5m2 ? wide : wide * 256;
  }
};

// function(Format{}), or else an empty result if weights cannot have that format.
template <class Function>
auto with_format(CodeFormat codes, Function function) -> decltype(function(Singles{})) {
  if (codes.is_paired && codes.type == Type::s4) return function(Nibbles<true>{});
  if (codes.is_paired && codes.type == Type::u4) return function(Nibbles<false>{});
  if (codes.is_paired) return {};
  // clang-format off
  switch (codes.type) {
    case Type::f32: return function(Singles{});
    case Type::bf16: return function(Halves<format::bf16>{});
    case Type::f16: return function(Halves<format::f16>{});
    case Type::s32: return function(WideIntegers<int32_t>{});
    case Type::s16: return function(WideIntegers<int16_t>{});
    case Type::s8: return function(Integers<8, true>{});
    case Type::u8: return function(Integers<8, false>{});
    case Type::s4: return function(Integers<4, true>{});
    case Type::u4: return function(Integers<4, false>{});
    case Type::s2: return function(Integers<2, true>{});
    case Type::u2: return function(Integers<2, false>{});
    case Type::f8e4m3fn: return function(CommonF8<false>{});
    case Type::f8e5m2: return function(CommonF8<true>{});
    case Type::f4e2m1fn: return function(SmallFloats<format::f4e2m1fn>{});
    case Type::f6e2m3fn: return function(SmallFloats<format::f6e2m3fn>{});
    case Type::f6e3m2fn: return function(SmallFloats<format::f6e3m2fn>{});
    case Type::f8e3m4: return function(SmallFloats<format::f8e3m4>{});
    case Type::f8e4m3: return function(SmallFloats<format::f8e4m3>{});
    case Type::f8e4m3b11fnuz: return function(SmallFloats<format::f8e4m3b11fnuz>{});
    case Type::f8e4m3fnuz: return function(SmallFloats<format::f8e4m3fnuz>{});
    case Type::f8e5m2fnuz: return function(SmallFloats<format::f8e5m2fnuz>{});
    case Type::f8e8m0fnu: return function(SmallFloats<format::f8e8m0fnu>{});
    default: return {};
  }
  // clang-format on
}

// function(Format{}, the scaling as a constant), or else an empty result if it has no such loops.
template <class Function>
auto with_format(CodeFormat codes, Scaling scaling, Function function) {
  return with_format(codes, [&]<class Format>(Format format) {
    using enum Scaling;
    using Result = decltype(function(format, std::integral_constant<Scaling, none>()));
    if constexpr (Format::kMostScaling >= zero_and_scale) {
      if (scaling == zero_and_scale) {
        return function(format, std::integral_constant<Scaling, zero_and_scale>());
      }
    }
    if constexpr (Format::kMostScaling >= scale) {
      if (scaling == scale) return function(format, std::integral_constant<Scaling, scale>());
    }
    return scaling == none ? function(format, std::integral_constant<Scaling, none>()) : Result{};
  });
}

// Reads kPanels panels of a block, step by step.
template <Scaling kScaling, int kPanels>
class Reader {
 public:
  static constexpr int kVectors = kPanels * kLineVectors;

  HLITE_INLINE Reader(const WeightBlock& block, int64_t panel)
      : line_(from_panel(block.codes, panel)),
        ahead_(from_panel(panel < block.ahead.panels ? block.ahead.lines : block.codes, panel)),
        zeros_(from_panel(block.zeros, panel)),
        scales_(from_panel(block.scales, panel)),
        group_length_(block.groups.length),
        left_in_group_(block.groups.first) {}

  // Returns how many steps to take now, which is at most `wanted`. They share their factors.
  HLITE_INLINE int64_t begin_steps(int64_t wanted) {
    if constexpr (kScaling == Scaling::none) return wanted;
    if (left_in_group_ == 0) {
      left_in_group_ = group_length_;
      scales_.first += scales_.step_stride;
      if constexpr (kScaling == Scaling::zero_and_scale) zeros_.first += zeros_.step_stride;
    }
    prefetch(scales_, kPanels);
    if constexpr (kScaling == Scaling::zero_and_scale) prefetch(zeros_, kPanels);
    const int64_t steps = wanted < left_in_group_ ? wanted : left_in_group_;
    left_in_group_ -= steps;
    return steps;
  }

  HLITE_INLINE const std::byte* line(int at) const { return line_of(line_, at); }
  HLITE_INLINE V zero(int at) const { return factor(zeros_, at); }
  HLITE_INLINE V scale(int at) const { return factor(scales_, at); }

  HLITE_INLINE void next_step() {
    prefetch(ahead_, 0);
    ahead_.first += ahead_.step_stride;
    line_.first += line_.step_stride;
  }

 private:
  static HLITE_INLINE PanelLines from_panel(PanelLines lines, int64_t panel) {
    lines.first += panel * lines.panel_stride;
    return lines;
  }
  static HLITE_INLINE const std::byte* line_of(const PanelLines& lines, int at) {
    return lines.first + at / kLineVectors * lines.panel_stride;
  }
  static HLITE_INLINE V factor(const PanelLines& lines, int at) {
    return part_of<float>(line_of(lines, at), at % kLineVectors);
  }
  static HLITE_INLINE void prefetch(const PanelLines& lines, int first_panel) {
#pragma GCC unroll 4
    for (int panel = first_panel; panel < first_panel + kPanels; ++panel) {
      __builtin_prefetch(lines.first + panel * lines.panel_stride, 0, 2);
    }
  }

  PanelLines line_, ahead_, zeros_, scales_;
  int64_t group_length_, left_in_group_;
};

}  // namespace hlite::codes
