// Turning a line of codes into vectors of f32, exactly.
#pragma once

#include <type_traits>

#include "kernels/weights/panels.h"
#include "simd/lanes.h"
#include "simd/math/narrow_floats.h"

namespace hlite::codes {

using V = Vec<float>;
using Words = Vec<uint32_t>;
inline constexpr int kWidth = kLanes<float>;
inline constexpr int kLineVectors = kPanelColumns / kWidth;

template <class T>
HLITE_INLINE Vec<T, kWidth> part_of(const std::byte* line, int vector) {
  return load<Vec<T, kWidth>>(line + vector * kWidth * sizeof(T));
}

// The integers in the top kBits of each word.
template <int kBits, bool kIsSigned>
HLITE_INLINE V top_bits(Words words) {
  using Integers = Vec<int32_t>;
  return math::convert<float>(kIsSigned ? (Integers)words >> (32 - kBits)
                                        : (Integers)(words >> (32 - kBits)));
}

// Each format has `widen(line, vector)`. It gets loops that do up to its `kMostScaling`, and thin
// products read it straight into registers if it `kIsCommon`.

struct Singles {
  static constexpr Scaling kMostScaling = Scaling::none;
  static constexpr bool kIsCommon = true;
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return part_of<float>(line, vector);
  }
};

// Only for zero points that f32 holds.
template <class T>
struct WideIntegers {
  static constexpr Scaling kMostScaling = Scaling::none;
  static constexpr bool kIsCommon = false;
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return math::convert<float>(math::convert<int32_t>(part_of<T>(line, vector)));
  }
};

// One to a byte, in its low bits.
template <int kBits, bool kIsSigned>
struct Integers {
  static constexpr Scaling kMostScaling = Scaling::zero_and_scale;
  static constexpr bool kIsCommon = kBits >= 4;
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    using Byte = std::conditional_t<kIsSigned && kBits == 8, int8_t, uint8_t>;
    const auto bytes = math::convert<int32_t>(part_of<Byte>(line, vector));
    if constexpr (kBits == 8) return math::convert<float>(bytes);
    if constexpr (!kIsSigned) return math::convert<float>(bytes & ((1 << kBits) - 1));
    return top_bits<kBits, kIsSigned>((Words)bytes << (32 - kBits));
  }
};

template <bool kIsSigned>
struct Nibbles {
  static constexpr Scaling kMostScaling = Scaling::zero_and_scale;
  static constexpr bool kIsCommon = true;
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    const Words columns = lane_numbers<Words>() + vector * kWidth;
    Words words = splat<Words>(load<uint32_t>(line + vector * kWidth / 8 * 4));
    if constexpr (kWidth > 8) words = columns < 8 ? words : splat<Words>(load<uint32_t>(line + 4));
    return top_bits<4, kIsSigned>(words << (28 - 4 * (columns & 7)));
  }
};

template <class Format>
struct Halves {
  static constexpr Scaling kMostScaling = Scaling::none;
  static constexpr bool kIsCommon = true;
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return Format::widen(part_of<uint16_t>(line, vector));
  }
};

template <class Format>
struct SmallFloats {
  static constexpr Scaling kMostScaling = Scaling::none;
  static constexpr bool kIsCommon = false;
  static HLITE_INLINE V widen(const std::byte* line, int vector) {
    return Format::widen(part_of<uint8_t>(line, vector));
  }
};

// These two go by way of f16, which processors widen in one instruction.
template <bool kIsE5m2>
struct CommonF8 {
  static constexpr Scaling kMostScaling = Scaling::scale;
  static constexpr bool kIsCommon = true;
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
template <class Format, Scaling kScaling, int kPanels>
class Reader {
 public:
  static constexpr int kVectors = kPanels * kLineVectors;

  HLITE_INLINE Reader(const WeightBlock& block, int64_t panel)
      : block_(block),
        panel_(panel),
        line_(block.codes.first + panel * block.codes.panel_stride),
        step_stride_(block.codes.step_stride),
        panel_stride_(block.codes.panel_stride),
        left_in_group_(block.groups.first) {
    const PanelLines& ahead = panel < block.ahead.panels ? block.ahead.lines : block.codes;
    ahead_ = {ahead.first + panel * ahead.panel_stride, ahead.step_stride, ahead.panel_stride};
  }

  // Returns how many steps to take now, which is at most `wanted`.
  HLITE_INLINE int64_t begin_steps(int64_t wanted) {
    if constexpr (kScaling == Scaling::none) return wanted;
    if (left_in_group_ == 0) {
      left_in_group_ = block_.groups.length;
      ++group_;
    }
#pragma GCC unroll 16
    for (int at = 0; at < kVectors; ++at) {
      scales_[at] = factor(block_.scales, at);
      if constexpr (kScaling == Scaling::zero_and_scale) zeros_[at] = factor(block_.zeros, at);
    }
#pragma GCC unroll 4
    for (int panel = kPanels; panel < 2 * kPanels; ++panel) {
      __builtin_prefetch(factor_line(block_.scales, panel));
      if constexpr (kScaling == Scaling::zero_and_scale) {
        __builtin_prefetch(factor_line(block_.zeros, panel));
      }
    }
    const int64_t steps = wanted < left_in_group_ ? wanted : left_in_group_;
    left_in_group_ -= steps;
    return steps;
  }

  HLITE_INLINE V weights(int at) const {
    V value = Format::widen(line_ + at / kLineVectors * panel_stride_, at % kLineVectors);
    if constexpr (kScaling == Scaling::zero_and_scale) value -= zeros_[at];
    if constexpr (kScaling != Scaling::none) value *= scales_[at];
    return value;
  }

  HLITE_INLINE void next_step() {
#pragma GCC unroll 4
    for (int panel = 0; panel < kPanels; ++panel) {
      __builtin_prefetch(ahead_.first + panel * ahead_.panel_stride, 0, 2);
    }
    ahead_.first += ahead_.step_stride;
    line_ += step_stride_;
  }

 private:
  HLITE_INLINE const std::byte* factor_line(const PanelLines& lines, int panel) const {
    return lines.first + group_ * lines.step_stride + (panel_ + panel) * lines.panel_stride;
  }
  HLITE_INLINE V factor(const PanelLines& lines, int at) const {
    return part_of<float>(factor_line(lines, at / kLineVectors), at % kLineVectors);
  }

  const WeightBlock& block_;
  const int64_t panel_;
  const std::byte* line_;
  const int64_t step_stride_, panel_stride_;
  PanelLines ahead_;
  int64_t left_in_group_, group_ = 0;
  V zeros_[kVectors], scales_[kVectors];
};

}  // namespace hlite::codes
