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

struct TileStages {
  int count = 0;
  TileStage each[kMostStages];
  const std::byte* large_operand = nullptr;  // The values of a stage that goes by element.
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
  for (int index = 0; index < stages.count; ++index) {
    const auto [operation, form, values] = stages.each[index];
    const auto combine = [&, operation = operation](auto operand) __attribute__((always_inline)) {
      if (operation == StageOperation::multiply) {
        return change_all([&](V sum, int row, int at)
                              __attribute__((always_inline)) { return sum * operand(row, at); });
      }
      // A product with one or minus one is exact, so this rounds as an add or a subtract does.
      const V sign = splat<V>(operation == StageOperation::add ? 1 : -1);
      change_all([&](V sum, int row, int at) __attribute__((always_inline)) {
        return multiply_add(sign, operand(row, at), sum);
      });
    };
    const std::byte* const first = values;
    if (operation == StageOperation::clamp) {
      const float low = load<float>(first), high = load<float>(first + sizeof(float));
      const V zero = splat<V>(low == 0 ? 0.0f : -0.0f);  // The maximum of -0 and 0 is 0.
      change_all([&](V sum, int, int) __attribute__((always_inline)) {
        return math::at_most(math::at_least(sum + zero, low), high);
      });
    } else if (form == by_column) {
      V columns[kVectors];
#pragma GCC unroll 4
      for (int at = 0; at < kVectors; ++at) columns[at] = vector_at(first, at);
      combine([&](int, int at) __attribute__((always_inline)) { return columns[at]; });
    } else if (form == by_element) {
      combine([&](int row, int at) __attribute__((always_inline)) {
        return vector_at(first + place.row_offsets[row], at);
      });
    } else {
      const int64_t step = form == by_row ? sizeof(float) : 0;
      combine([&](int row, int) __attribute__((always_inline)) {
        return splat<V>(load<float>(first + (place.row + row) * step));
      });
    }
  }
}

}  // namespace hlite
