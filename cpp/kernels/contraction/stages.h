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

// Those that most layers end with come last, and have fields that are quicker to follow.
struct TileStages {
  int count = 0;
  TileStage each[kMostStages];
  const std::byte* bias = nullptr;      // Added by column.
  const std::byte* residual = nullptr;  // Added by element.
  const std::byte* bounds = nullptr;

  bool is_empty() const { return count == 0 && !bias && !residual && !bounds; }
};

// Where a tile lies in the rectangle.
struct TilePlace {
  int64_t row;
  int64_t column_bytes;
  const int64_t* row_offsets;  // Of the tile's rows in the output, in bytes.
  int64_t last_lanes;          // Of each row's last vector, which may be more than it has.
};

template <int kRows, int kVectors>
HLITE_INLINE void apply_stages(const TileStages& stages, TilePlace place,
                               Vec<float> (&sums)[kRows][kVectors]) {
  using V = Vec<float>;
  using enum TileStage::Form;
  constexpr uint32_t kInfinityBits = 0x7F800000;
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
    const V zero = (V)((low != 0) & INT32_MIN);  // Adding it makes the maximum of -0 and 0 be 0.
    change_all([&](V sum, int, int)
                   __attribute__((always_inline)) { return math::at_least(sum + zero, low); });
    if (load<uint32_t>(bounds + sizeof(float)) == kInfinityBits) return;
    const V high = splat<V>(load<float>(bounds + sizeof(float)));
    change_all([&](V sum, int, int)
                   __attribute__((always_inline)) { return math::at_most(sum, high); });
  };
  for (int index = 0; __builtin_expect(index < stages.count, false); ++index) {
    const auto [operation, form, values] = stages.each[index];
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
  if (const std::byte* bias = stages.bias) {
    V columns[kVectors];
#pragma GCC unroll 4
    for (int at = 0; at < kVectors; ++at) columns[at] = vector_at(bias, at);
    change_all([&](V sum, int, int at)
                   __attribute__((always_inline)) { return sum + columns[at]; });
  }
  if (const std::byte* residual = stages.residual) {
    change_all([&](V sum, int row, int at) __attribute__((always_inline)) {
      return sum + vector_at(residual + place.row_offsets[row], at);
    });
  }
  if (stages.bounds) clamp(stages.bounds);
}

}  // namespace hlite
