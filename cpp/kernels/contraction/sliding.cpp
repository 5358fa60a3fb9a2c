#include "kernels/contraction/sliding.h"

#include <algorithm>

#include "kernels/contraction/finish_tile.h"

namespace hlite {
namespace {

using V = Vec<float>;

// Otherwise the compiler loads a value again for each use, and loads are what is scarce.
HLITE_INLINE V load_into_register(const std::byte* place) {
  V value = load<V>(place);
#if defined(__AVX2__)
  asm("" : "+v"(value));
#endif
  return value;
}

template <int kTaps, int kStride, int kPixels>
HLITE_INLINE void slide_tile(const TileRow& tiles, const int64_t* rhs_depth, int64_t first_row,
                             int64_t column) {
  const int64_t skipped = column * sizeof(float), pitch = tiles.lhs_depth[1] - tiles.lhs_depth[0];
  const std::byte *const lhs = tiles.lhs + tiles.lhs_rows[first_row] + skipped, *const rhs =
                                                                                    tiles.rhs +
                                                                                    skipped;
  V sums[kPixels][1];
  clear_tile(sums);
  if (skipped % kCacheLineBytes == 0) prefetch_tile<true, kPixels, 1>(tiles, first_row, skipped);
  int64_t step = 0;
  do {
    V weights[kTaps];
#pragma GCC unroll 8
    for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load<V>(rhs + rhs_depth[step + tap]);
    const std::byte* input = lhs + tiles.lhs_depth[step];
#pragma GCC unroll 32
    for (int at = 0; at < (kPixels - 1) * kStride + kTaps; ++at, input += pitch) {
      const V value = load_into_register(input);
#pragma GCC unroll 8
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        if (const int tap = at - pixel * kStride; tap >= 0 && tap < kTaps) {
          sums[pixel][0] = multiply_add(value, weights[tap], sums[pixel][0]);
        }
      }
    }
  } while ((step += kTaps) != tiles.depth);
  finish_tile<true>(tiles, first_row, column, kLanes<float>, sums);
}

// The last tile along each side starts early enough to be whole.
template <int kTaps, int kStride, int kPixels>
void slide(const TileRow& given, const int64_t* rhs_depth, Range rows) {
  TileRow tiles = given;  // The stores cannot change a copy.
  tiles.accumulate = false;
  for (int64_t row = rows.begin; row < rows.end; row += kPixels) {
    for (int64_t column = 0; column < tiles.columns; column += kLanes<float>) {
      slide_tile<kTaps, kStride, kPixels>(tiles, rhs_depth, std::min(row, rows.end - kPixels),
                                          std::min(column, tiles.columns - kLanes<float>));
    }
  }
}

template <int kTaps, int kStride>
SlidingKernel sliding_kernel_for(int64_t rows) {
  if (rows < 7) return slide<kTaps, kStride, 4>;
  return ceil_div(rows, 8) < ceil_div(rows, 7) ? slide<kTaps, kStride, 8>
                                               : slide<kTaps, kStride, 7>;
}

}  // namespace

SlidingKernel sliding_kernel_for(const TileRow& tiles, int64_t taps, int64_t step, int64_t rows) {
  if (rows < 4 || tiles.columns < kLanes<float> || tiles.accumulate) return nullptr;
  const int64_t pitch = tiles.lhs_depth[1] - tiles.lhs_depth[0];
  if (taps == 3 && step == pitch) return sliding_kernel_for<3, 1>(rows);
  if (taps == 3 && step == 2 * pitch) return sliding_kernel_for<3, 2>(rows);
  if (taps == 5 && step == pitch) return sliding_kernel_for<5, 1>(rows);
  if (taps == 5 && step == 2 * pitch) return sliding_kernel_for<5, 2>(rows);
  if (taps == 7 && step == pitch) return sliding_kernel_for<7, 1>(rows);
  return nullptr;
}

}  // namespace hlite
