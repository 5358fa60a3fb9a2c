#include "kernels/weights/multiply.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "kernels/weights/codes.h"

namespace hlite {
namespace {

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
void multiply(const RowTile& tile, const WeightBlock& block) {
  using Reader = codes::Reader<Format, kScaling, kPanels>;
  constexpr int kVectors = Reader::kVectors;
  const int64_t row_stride = tile.row_stride;
  for (int64_t panel = 0; panel + kPanels <= block.panels; panel += kPanels) {
    Reader reader(block, panel);
    float* const out = tile.out + panel * kPanelColumns;
    if constexpr (kRows > kMostFusedRows) {
#pragma GCC unroll 24
      for (int at = 0; at < kRows * kPanels; ++at) {
        __builtin_prefetch(out + at / kPanels * tile.out_stride + at % kPanels * kPanelColumns, 1);
      }
    }
    for (int64_t done = 0; done < block.depth;) {
      const int64_t steps = reader.begin_steps(std::min(block.depth - done, tile.longest_chain));
      V sums[kRows][kVectors];
#pragma GCC unroll 32
      for (int at = 0; at < kRows * kVectors; ++at) sums[at / kVectors][at % kVectors] = V{};
      const float *left = tile.rows + done, *const end = left + steps;
      do {
        V right[kVectors];
#pragma GCC unroll 8
        for (int at = 0; at < kVectors; ++at) right[at] = reader.weights(at);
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
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
        store_row(out + row * out_stride, sums[row], columns, adds);
      }
      done += steps;
    }
  }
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

MultiplyLoop fused_loop_for(CodeFormat format, Scaling scaling, int64_t rows) {
  static_assert(kMostFusedRows == 2);
  return codes::with_format(format, scaling, [&]<class Format>(Format, auto known) -> MultiplyLoop {
    if constexpr (Format::kIsCommon) {
      if (rows == 1) return multiply<Format, known(), 1, tile_panels(1)>;
      if (rows == 2) return multiply<Format, known(), 2, tile_panels(2)>;
    }
    return nullptr;
  });
}

}  // namespace hlite
