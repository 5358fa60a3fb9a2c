#include "kernels/conv/winograd_transforms.h"

#include <algorithm>
#include <array>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/finish_tile.h"

namespace hlite::winograd {
namespace {

using V = Vec<float>;
constexpr int64_t kWidth = sizeof(float);
constexpr int64_t kChannelsAhead = 4, kTilesAhead = 3;

// A feature's weakest tap must have this share of the weight of its strongest.
constexpr float kLeastTapShare = 1.0f / 16;

// The three transforms along one axis.
HLITE_INLINE std::array<V, 4> of_pixels(V a, V b, V c, V d) { return {a - c, b + c, c - b, b - d}; }

HLITE_INLINE std::array<V, 4> of_taps(V a, V b, V c) {
  return {a, (a + c + b) * 0.5f, (a + c - b) * 0.5f, c};
}

HLITE_INLINE std::array<V, 2> of_sums(V a, V b, V c, V d) { return {a + (b + c), (b - c) - d}; }

// Stores the terms 4 * row to 4 * row + 3.
HLITE_INLINE void store_four(std::byte* first, int64_t stride, int row,
                             const std::array<V, 4>& terms) {
#pragma GCC unroll 4
  for (int at = 0; at < 4; ++at) store(first + (4 * row + at) * stride, terms[at]);
}

// Two rows of pixels at a time leave registers to spare.
HLITE_INLINE void transform_patch_lanes(const std::byte* const (&pixels)[kTerms], int64_t offset,
                                        int64_t lanes, std::byte* out, int64_t stride) {
  const auto across = [&](int row) __attribute__((always_inline)) {
    const auto pixel = [&](int column) __attribute__((always_inline)) {
      return load_up_to<V>(pixels[4 * row + column] + offset, lanes);
    };
    return of_pixels(pixel(0), pixel(1), pixel(2), pixel(3));
  };
  const auto minus = [](const auto& a, const auto& b) __attribute__((always_inline)) {
    return std::array{a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]};
  };
  const auto b = across(1), c = across(2);
  store_four(out, stride, 1, {b[0] + c[0], b[1] + c[1], b[2] + c[2], b[3] + c[3]});
  store_four(out, stride, 2, minus(c, b));
  store_four(out, stride, 0, minus(across(0), c));
  store_four(out, stride, 3, minus(b, across(3)));
}

// Each lane is a feature, and has the sum of the magnitudes of each tap's weights.
bool are_finite_and_even(const V (&taps)[9]) {
  V least = taps[0], most = least, total{};
  for (const V tap : taps) {
    least = math::at_most(least, tap);
    most = math::at_least(most, tap);
    total += tap;
  }
  return !math::any((total * 0 != 0) | (least < most * kLeastTapShare));
}

}  // namespace

void transform_patch(const std::byte* const (&pixels)[kTerms], int64_t channels, std::byte* row,
                     int64_t term_stride) {
  int64_t at = 0;
  for (; at + kLanes<float> <= channels; at += kLanes<float>) {
    transform_patch_lanes(pixels, at * kWidth, kLanes<float>, row + at * kWidth, term_stride);
  }
  if (at < channels) {
    transform_patch_lanes(pixels, at * kWidth, channels - at, row + at * kWidth, term_stride);
  }
}

bool transform_filters(const Filters& filters, Terms terms) {
  const int64_t vectors = ceil_div(filters.features, kLanes<float>);
  V weights[kMostTileVectors][9] = {};
  for (int64_t channel = 0; channel < filters.channels; ++channel) {
    for (int64_t at = 0; at < vectors; ++at) {
      const std::byte* first = filters.first + channel * filters.channel_stride + at * sizeof(V);
      std::array<V, 4> columns[3];
#pragma GCC unroll 3
      for (int column = 0; column < 3; ++column) {
        V taps[3];
#pragma GCC unroll 3
        for (int row = 0; row < 3; ++row) {
          const std::byte* tap =
              first + row * filters.tap_strides[0] + column * filters.tap_strides[1];
          taps[row] = load_up_to<V>(tap, filters.features - at * kLanes<float>);
          __builtin_prefetch(tap + kChannelsAhead * filters.channel_stride);
          weights[at][3 * row + column] += math::abs(taps[row]);
        }
        columns[column] = of_taps(taps[0], taps[1], taps[2]);
      }
#pragma GCC unroll 4
      for (int row = 0; row < 4; ++row) {
        store_four(terms.first + channel * terms.row_stride + at * sizeof(V), terms.term_stride,
                   row, of_taps(columns[0][row], columns[1][row], columns[2][row]));
      }
    }
  }
  return std::ranges::all_of(weights, are_finite_and_even);
}

bool transform_sums(Terms sums, int64_t tiles, int64_t features, std::byte* out,
                    const int64_t* offsets, const TileStages* stages) {
  V spoilt{};
  for (int64_t tile = 0; tile < tiles; ++tile, offsets += 4) {
    for (int64_t feature = 0; feature < features; feature += kLanes<float>) {
      const std::byte* first = sums.first + tile * sums.row_stride + feature * kWidth;
      if (feature * kWidth % kCacheLineBytes == 0 && tile + kTilesAhead < tiles) {
#pragma GCC unroll 4
        for (int at = 0; at < 4; ++at)
          prefetch_to_write(out + feature * kWidth + offsets[4 * kTilesAhead + at]);
      }
      std::array<V, 2> rows[4];
#pragma GCC unroll 4
      for (int row = 0; row < 4; ++row) {
        const auto term = [&](int column) __attribute__((always_inline)) {
          return load<V>(first + (4 * row + column) * sums.term_stride);
        };
        rows[row] = of_sums(term(0), term(1), term(2), term(3));
      }
      const auto left = of_sums(rows[0][0], rows[1][0], rows[2][0], rows[3][0]),
                 right = of_sums(rows[0][1], rows[1][1], rows[2][1], rows[3][1]);
      V pixels[4][1] = {{right[1]}, {left[1]}, {right[0]}, {left[0]}};
      spoilt = multiply_add((left[0] + left[1]) + (right[0] + right[1]), V{}, spoilt);
      const int64_t lanes = features - feature;
      store_after_stages(out + feature * kWidth, stages,
                         {4 * tile, feature * kWidth, offsets, lanes}, pixels);
    }
  }
  return !math::any(spoilt != 0);
}

}  // namespace hlite::winograd
