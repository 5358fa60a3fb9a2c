// The cheapest ops of an epilogue, applied to a tile of f32 sums that is still in registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/contraction/arithmetic.h"
#include "simd/math/floats.h"

namespace hlite {

inline constexpr int kMostStages = 6;

enum class StageOperation : uint8_t { add, subtract, multiply, clamp };

// A stage, as it looks from one rectangle of the output.
struct TileStage {
  enum class Form : uint8_t {
    by_column,   // `values` has a value for each column.
    by_row,      // `values` has a value for each row.
    by_element,  // `values` is laid out as the output is.
    uniform,     // `values` is one value, or the two bounds of a clamp.
  };

  StageOperation operation;
  Form form;
  const std::byte* values;
};

// The stages that most layers end with: adding a bias by column, adding a residual by element, and
// a clamp that has only a floor or has both bounds.
enum class Ending : uint8_t {
  none,
  bias,
  bias_residual,
  bias_floor,
  bias_clamp,
  bias_residual_floor
};

struct TileStages {
  int count = 0;
  TileStage each[kMostStages];

  // The stages after the `leading` ones again, in a form that is quicker to follow.
  int leading = 0;
  Ending ending = Ending::none;
  const std::byte *bias = nullptr, *residual = nullptr;
  float low = 0, high = 0, zero = 0;
};

// Adding this makes the maximum of -0 and 0 be 0, and changes nothing under any other floor.
inline float zero_under(float low) { return low == 0 ? 0.0f : -0.0f; }

// Where a tile lies in the rectangle.
struct TilePlace {
  int64_t row;
  int64_t column_bytes;
  const int64_t* row_offsets;  // Of the tile's rows in the output, in bytes.
  int64_t last_lanes;          // Of each row's last vector, which may be more than it has.
};

template <int kRows, int kVectors>
HLITE_INLINE void apply_stages(const TileStage* stages, int count, TilePlace place,
                               Vec<float> (&sums)[kRows][kVectors]) {
  using V = Vec<float>;
  using enum TileStage::Form;
  const auto change_all = [&](auto change) __attribute__((always_inline)) {
#pragma GCC unroll 32
    for (int at = 0; at < kRows * kVectors; ++at) {
      V& sum = sums[at / kVectors][at % kVectors];
      sum = change(sum, at / kVectors, at % kVectors);
    }
  };
  const auto vector_at = [&](const std::byte* row, int at) __attribute__((always_inline)) {
    const std::byte* first = row + place.column_bytes + at * sizeof(V);
    return at == kVectors - 1 ? load_up_to<V>(first, place.last_lanes) : load<V>(first);
  };
  const auto clamp = [&](const std::byte* bounds) __attribute__((always_inline)) {
    const V low = splat<V>(load<float>(bounds));
    const V zero = splat<V>(zero_under(load<float>(bounds)));
    change_all([&](V sum, int, int)
                   __attribute__((always_inline)) { return math::at_least(sum + zero, low); });
    if (load<float>(bounds + sizeof(float)) == __builtin_inff()) return;
    const V high = splat<V>(load<float>(bounds + sizeof(float)));
    change_all([&](V sum, int, int)
                   __attribute__((always_inline)) { return math::at_most(sum, high); });
  };
  for (int index = 0; __builtin_expect(index < count, false); ++index) {
    const auto [operation, form, values] = stages[index];
    const std::byte* const first = values;
    const bool multiplies = operation == StageOperation::multiply;
    const auto combine = [&](auto operand) __attribute__((always_inline)) {
      if (multiplies) {
        change_all([&](V sum, int row, int at)
                       __attribute__((always_inline)) { return sum * operand(row, at); });
      } else {
        change_all([&](V sum, int row, int at)
                       __attribute__((always_inline)) { return sum + operand(row, at); });
      }
    };
    const uint32_t flip = operation == StageOperation::subtract ? 1u << 31 : 0;
    const auto with_sign = [&](V value) __attribute__((always_inline)) {
      return (V)((Vec<uint32_t>)value ^ flip);
    };
    if (form == by_column) {
      V columns[kVectors];
#pragma GCC unroll 4
      for (int at = 0; at < kVectors; ++at) columns[at] = with_sign(vector_at(first, at));
      combine([&](int, int at) __attribute__((always_inline)) { return columns[at]; });
    } else if (operation == StageOperation::clamp) {
      clamp(first);
    } else if (form == by_element) {
      combine([&](int row, int at) __attribute__((always_inline)) {
        return with_sign(vector_at(first + place.row_offsets[row], at));
      });
    } else {
      const int64_t step = form == by_row ? sizeof(float) : 0;
      combine([&](int row, int) __attribute__((always_inline)) {
        return with_sign(splat<V>(load<float>(first + (place.row + row) * step)));
      });
    }
  }
}

// Each vector goes all the way to memory in turn, so that the stores overlap the arithmetic.
template <bool kHasResidual, int kBounds, int kRows, int kVectors>
HLITE_INLINE void store_with_ending(std::byte* first, const TileStages& stages, TilePlace place,
                                    const Vec<float> (&sums)[kRows][kVectors]) {
  using V = Vec<float>;
  const std::byte* const bias = stages.bias + place.column_bytes;
  const std::byte* const residual = kHasResidual ? stages.residual + place.column_bytes : nullptr;
  const V low = splat<V>(stages.low), high = splat<V>(stages.high);
  V biases[kVectors];
#pragma GCC unroll 4
  for (int at = 0; at < kVectors; ++at) {
    biases[at] = load<V>(bias + at * sizeof(V));
    if constexpr (kBounds > 0) biases[at] += stages.zero;  // A sum is -0 only if all its terms are.
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    const int64_t offset = place.row_offsets[row];
#pragma GCC unroll 4
    for (int at = 0; at < kVectors; ++at) {
      V value = sums[row][at] + biases[at];
      if constexpr (kHasResidual) value += load<V>(residual + offset + at * sizeof(V));
      if constexpr (kBounds > 0) value = math::at_least(value, low);
      if constexpr (kBounds > 1) value = math::at_most(value, high);
      store(first + offset + at * sizeof(V), value);
    }
  }
}

// Stores the tile at its rows' offsets from `first`, after the stages, which may be null.
template <int kRows, int kVectors>
HLITE_INLINE void store_after_stages(std::byte* first, const TileStages* stages, TilePlace place,
                                     Vec<float> (&sums)[kRows][kVectors]) {
  if (stages != nullptr) {
    const bool is_whole = __builtin_expect(place.last_lanes >= kLanes<float>, true);
    apply_stages(stages->each, is_whole ? stages->leading : stages->count, place, sums);
    const Ending ending = is_whole ? stages->ending : Ending::none;
    if (ending == Ending::bias_clamp)
      return store_with_ending<false, 2>(first, *stages, place, sums);
    if (ending == Ending::bias_floor)
      return store_with_ending<false, 1>(first, *stages, place, sums);
    if (ending == Ending::bias) return store_with_ending<false, 0>(first, *stages, place, sums);
    if (ending == Ending::bias_residual)
      return store_with_ending<true, 0>(first, *stages, place, sums);
    if (ending != Ending::none) return store_with_ending<true, 1>(first, *stages, place, sums);
  }
  store_tile(first, place.row_offsets, place.last_lanes, sums);
}

}  // namespace hlite
