#include "kernels/weights/multiply.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "kernels/weights/codes.h"

namespace hlite {
namespace {

using codes::kLineVectors;
using codes::kWidth;
using codes::V;

// For the last columns of `out`, which do not fill their vectors.
__attribute__((noinline)) void store_edge(float* out, const V* sums, int64_t columns, bool adds) {
  for (; columns > 0; columns -= kWidth, out += kWidth, ++sums) {
    store_up_to(out, adds ? *sums + load_up_to<V>(out, columns) : *sums, columns);
  }
}

template <int kVectors>
HLITE_INLINE void store_row(float* out, const V (&sums)[kVectors], int64_t columns, bool adds) {
  if (columns < kVectors * kWidth) [[unlikely]] {
    V spilled[kVectors];
#pragma GCC unroll 16
    for (int at = 0; at < kVectors; ++at) spilled[at] = sums[at];
    return store_edge(out, spilled, columns, adds);
  }
#pragma GCC unroll 16
  for (int at = 0; at < kVectors; ++at) {
    store(out + at * kWidth, adds ? sums[at] + load<V>(out + at * kWidth) : sums[at]);
  }
}

template <class Format, Scaling kScaling, int kRows, int kPanels>
bool multiply(const RowTile& tile, const WeightBlock& block) {
  using Reader = codes::Reader<kScaling, kPanels>;
  constexpr int kVectors = Reader::kVectors;
  constexpr bool kScalesSums = Format::kIsInteger, kHasZeros = kScaling == Scaling::zero_and_scale;
  const int64_t row_stride = tile.row_stride;
  V magnified{};
  for (int64_t panel = 0; panel + kPanels <= block.panels; panel += kPanels) {
    Reader reader(block, panel);
    float* const out = tile.out + panel * kPanelColumns;
    for (int64_t done = 0; done < block.depth;) {
      const int64_t steps = reader.begin_steps(std::min(block.depth - done, tile.longest_chain));
      V sums[kRows][kVectors], factors[kVectors];
#pragma GCC unroll 32
      for (int at = 0; at < kRows * kVectors; ++at) sums[at / kVectors][at % kVectors] = V{};
      if constexpr (kHasZeros || (!kScalesSums && kScaling == Scaling::scale)) {
#pragma GCC unroll 8
        for (int at = 0; at < kVectors; ++at)
          factors[at] = kHasZeros ? reader.zero(at) : reader.scale(at);
      }
      if constexpr (kHasZeros) {
#pragma GCC unroll 8
        for (const V zero : factors) magnified = codes::with_zero_magnified(magnified, zero);
#pragma GCC unroll 4
        for (int at = 0; at < kVectors; at += kLineVectors) codes::roughen<Format>(factors + at);
      }

      const float *left = tile.rows + done, *const end = left + steps;
      do {
        V right[kVectors];
#pragma GCC unroll 8
        for (int at = 0; at < kVectors; ++at) {
          right[at] = codes::quickest<Format>(reader.line(at), at % kLineVectors);
          if constexpr (kHasZeros) right[at] -= factors[at];
          if constexpr (!kScalesSums && kScaling == Scaling::scale) right[at] *= factors[at];
        }
#pragma GCC unroll 6
        for (int row = 0; row < kRows; ++row) {
          const V factor = splat<V>(left[row * row_stride]);
#pragma GCC unroll 8
          for (int at = 0; at < kVectors; ++at) {
            sums[row][at] = multiply_add(factor, right[at], sums[row][at]);
          }
        }
        reader.next_step();
      } while (++left != end);

      const bool adds = tile.accumulate || done > 0;
      const int64_t columns = tile.columns - panel * kPanelColumns, out_stride = tile.out_stride;
      if constexpr (kScalesSums) {
#pragma GCC unroll 8
        for (int at = 0; at < kVectors; ++at) {
          factors[at] = reader.scale(at);
          magnified = codes::with_magnified(magnified, factors[at]);
        }
      }
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
        if constexpr (kScalesSums) {
#pragma GCC unroll 4
          for (int at = 0; at < kVectors; at += kLineVectors) codes::refine<Format>(sums[row] + at);
#pragma GCC unroll 8
          for (int at = 0; at < kVectors; ++at) {
            sums[row][at] = multiply_add(sums[row][at], factors[at], V{});  // Never -0.
          }
        }
        store_row(out + row * out_stride, sums[row], columns, adds);
      }
      done += steps;
    }
  }
  return codes::is_finite(magnified);
}

constexpr int kWidestTile = tile_panels(1);

template <int kRows, int kPanels>
constexpr MultiplyLoop singles_loop_if_it_fits() {
  if constexpr (kPanels > tile_panels(kRows)) {
    return nullptr;
  } else {
    return multiply<codes::Singles, Scaling::none, kRows, kPanels>;
  }
}

// At (rows - 1) * kWidestTile + panels - 1.
constexpr auto kSinglesLoops = []<int... kAt>(std::integer_sequence<int, kAt...>) {
  return std::array{singles_loop_if_it_fits<kAt / kWidestTile + 1, kAt % kWidestTile + 1>()...};
}(std::make_integer_sequence<int, kTallestTile * kWidestTile>());

}  // namespace

void multiply_singles(int64_t rows, const RowTile& tile, const WeightBlock& block) {
  const MultiplyLoop* const loops = &kSinglesLoops[(rows - 1) * kWidestTile];
  const int64_t widest = tile_panels(rows), rest = block.panels & (widest - 1);
  loops[widest - 1](tile, block);
  if (rest == 0) return;
  const int64_t done = block.panels - rest;
  RowTile last_tile = tile;
  last_tile.out += done * kPanelColumns;
  last_tile.columns -= done * kPanelColumns;
  WeightBlock last = block;
  last.codes.first += done * last.codes.panel_stride;
  last.panels = rest;
  last.ahead.lines.first += done * last.ahead.lines.panel_stride;
  last.ahead.panels -= done;
  loops[rest - 1](last_tile, last);
}

bool are_moderate(const float* rows, int64_t count) {
  Vec<int32_t> largest{};
  for (int64_t at = 0; at < count; at += kWidth) {
    const auto bits = load_up_to<Vec<int32_t>>(rows + at, count - at) & INT32_MAX;
    largest = bits > largest ? bits : largest;
  }
  return codes::is_finite(codes::with_magnified(V{}, (V)largest));
}

FusedLoops fused_loops_for(CodeFormat format, Scaling scaling) {
  return codes::with_format(format, scaling, []<class Format>(Format, auto known) {
    constexpr Scaling kScaling = known();
    constexpr int kTallest = Format::kIsInteger && kScaling == Scaling::none
                                 ? 0
                                 : std::min(Format::kFusedRows, kTallestTile);
    return []<int... kRow>(std::integer_sequence<int, kRow...>) {
      return FusedLoops{kTallest,
                        Format::kIsInteger,
                        {multiply<Format, kScaling, kRow + 1, tile_panels(kRow + 1)>...}};
    }(std::make_integer_sequence<int, kTallest>());
  });
}

}  // namespace hlite
