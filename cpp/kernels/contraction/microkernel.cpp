#include "kernels/contraction/microkernel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/blocking.h"
#include "kernels/contraction/finish_tile.h"
#include "kernels/contraction/quads.h"

namespace hlite {
namespace {

// Returns the step at which the next prefetch is due.
HLITE_INLINE const int64_t* prefetch_one(Prefetches& prefetches, const int64_t* step,
                                         const int64_t* end) {
  if (prefetches.next == prefetches.end) return end;
  const std::byte* place = *prefetches.next++;
#pragma GCC unroll 5
  for (int64_t at = 0; at <= Prefetches::kBytes; at += kCacheLineBytes) {
    __builtin_prefetch(place + std::min(at, Prefetches::kBytes - 1), 0, 2);
  }
  return step + std::min<int64_t>(prefetches.interval, end - step);
}

#if defined(__x86_64__) && (HLITE_VECTOR_BYTES == 16 || defined(__AVX2__))
#define HLITE_HAS_S16_PAIRS

HLITE_INLINE Vec<uint32_t> add_pair_products(Vec<uint32_t> sum, Vec<uint32_t> a, Vec<uint32_t> b) {
#if HLITE_VECTOR_BYTES == 64
  return sum + (Vec<uint32_t>)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif HLITE_VECTOR_BYTES == 32
  return sum + (Vec<uint32_t>)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
  return sum + (Vec<uint32_t>)_mm_madd_epi16((__m128i)a, (__m128i)b);
#endif
}
#endif

#if defined(__AVX512F__)
#define HLITE_BF16_TARGET __attribute__((target("avx512bf16")))

HLITE_BF16_TARGET inline Vec<float> add_pair_products(Vec<float> sum, Vec<float> a, Vec<float> b) {
  return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}
#endif

// Each trip of the inner loop takes kSteps steps in depth.
template <class T, Words kWords, int kRows, int kVectors, int kSteps>
HLITE_INLINE void multiply_tile_row(const TileRow& tiles, int64_t first_row) {
  using V = Vec<T>;
  const std::byte* lhs[kRows];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) lhs[row] = tiles.lhs + tiles.lhs_rows[first_row + row];
  const int64_t* const depth_end = tiles.lhs_depth + tiles.depth;
  const int64_t rhs_stride = kSteps > 1 ? kVectors * kVectorBytes : tiles.rhs_depth_stride;
  const bool are_apart = kVectorBytes == kCacheLineBytes && tiles.rhs_vector_stride != 0;
  const int64_t vector_stride = are_apart ? tiles.rhs_vector_stride : kVectorBytes;
  constexpr bool kHasStages = std::is_same_v<T, float> && kWords == Words::single;

  const std::byte* panel = tiles.rhs;
  for (int64_t column = 0; column < tiles.columns; column += kVectors * kLanes<T>) {
    V sums[kRows][kVectors];
    clear_tile(sums);

    prefetch_tile<kHasStages, kRows, kVectors>(tiles, first_row, column * sizeof(T));
    const std::byte* rhs = panel;
    const int64_t* depth = tiles.lhs_depth;
    do {
      const int64_t* const pause = prefetch_one(*tiles.prefetches, depth, depth_end);
      do {
        const int64_t first = *depth;
#pragma GCC unroll 4
        for (int step = 0; step < kSteps; ++step, rhs += rhs_stride) {
          const int64_t offset = first + step * sizeof(T);
          V right[kVectors];
#pragma GCC unroll 4
          for (int at = 0; at < kVectors; ++at) right[at] = load<V>(rhs + at * vector_stride);
#pragma GCC unroll 8
          for (int row = 0; row < kRows; ++row) {
            const V left = splat<V>(load<T>(lhs[row] + offset));
#pragma GCC unroll 4
            for (int at = 0; at < kVectors; ++at) {
              if constexpr (kWords == Words::paired) {
                sums[row][at] = add_pair_products(sums[row][at], left, right[at]);
#if defined(HLITE_HAS_QUADS)
              } else if constexpr (kWords == Words::quads) {
                sums[row][at] = add_quad_products(sums[row][at], left, right[at]);
#endif
              } else {
                sums[row][at] = add_product(sums[row][at], left, right[at]);
              }
            }
          }
        }
      } while ((depth += kSteps) != pause);
    } while (depth != depth_end);
    panel += tiles.rhs_panel_stride;

    const int64_t last_lanes = tiles.columns - column - (kVectors - 1) * kLanes<T>;
    finish_tile<kHasStages>(tiles, first_row, column, last_lanes, sums);
  }
}

template <class T, Words kWords, int kRows, int kVectors, int kSteps = 1>
HLITE_INLINE void multiply_tiles(const TileRow& tiles, Range rows) {
  do {
    multiply_tile_row<T, kWords, kRows, kVectors, kSteps>(tiles, rows.begin);
  } while ((rows.begin += kRows) < rows.end);
}

#if defined(HLITE_BF16_TARGET)
// Only here may the compiler assume AVX512-BF16, so the whole kernel is inlined.
template <int kRows, int kVectors>
HLITE_BF16_TARGET __attribute__((flatten)) void multiply_bf16_tiles(const TileRow& tiles,
                                                                    Range rows) {
  multiply_tiles<float, Words::paired, kRows, kVectors>(tiles, rows);
}
#endif

template <class T, Words kWords, int kRows, int kVectors>
constexpr Microkernel microkernel_if_it_fits() {
  if constexpr (kRows > kBlocking.tile_rows[kVectors - 1]) {
    return nullptr;
#if defined(HLITE_BF16_TARGET)
  } else if constexpr (kWords == Words::paired && std::is_same_v<T, float>) {
    return multiply_bf16_tiles<kRows, kVectors>;
#endif
  } else {
    return multiply_tiles<T, kWords, kRows, kVectors>;
  }
}

// With AVX2's small tiles, counting and branching take a tenth of the time on a core that is
// shared.
template <class T, Words kWords, int kRows, int kVectors>
constexpr Microkernel unrolled_if_it_pays() {
  if constexpr (kVectorBytes == 32 && std::is_same_v<T, float> && kWords == Words::single &&
                kRows <= kBlocking.tile_rows[kVectors - 1] && kRows * kVectors >= 10) {
    return multiply_tiles<T, kWords, kRows, kVectors, kUnrolledSteps>;
  } else {
    return nullptr;
  }
}

template <class T, Words kWords>
constexpr Microkernels kMicrokernels = []<int... kAt>(std::integer_sequence<int, kAt...>) {
  return Microkernels{
      {microkernel_if_it_fits<T, kWords, kAt % kMostTileRows + 1, kAt / kMostTileRows + 1>()...},
      {unrolled_if_it_pays<T, kWords, kAt % kMostTileRows + 1, kAt / kMostTileRows + 1>()...}};
}(std::make_integer_sequence<int, kMostTileRows * kMostTileVectors>());

// With tiles whose heights differ by one at most.
void multiply_panels(const Microkernels& microkernels, const TileRow& tiles, int64_t rows,
                     TileShape tile) {
  const bool unrolls = tiles.is_unrollable && tiles.rhs_depth_stride == tile.vectors * kVectorBytes;
  const auto multiply = [&](int64_t height, Range range) {
    const int64_t at = (tile.vectors - 1) * kMostTileRows + height - 1;
    (unrolls && microkernels.unrolled[at] ? microkernels.unrolled : microkernels.plain)[at](tiles,
                                                                                            range);
  };
  const int64_t count = ceil_div(rows, tile.rows), height = rows / count;
  const int64_t in_taller = rows % count * (height + 1);
  if (in_taller > 0) multiply(height + 1, {0, in_taller});
  multiply(height, {in_taller, rows});
}

}  // namespace

int64_t locate_stretches(const std::byte* first, int64_t count, int64_t stride, int64_t bytes,
                         std::span<const std::byte*> places) {
  int64_t listed = 0;
  for (int64_t stretch = 0; stretch < count; ++stretch) {
    for (int64_t at = 0; at < bytes && listed < std::ssize(places); at += Prefetches::kBytes) {
      places[listed++] = first + stretch * stride + at;
    }
  }
  return listed;
}

Prefetches spread(const std::byte* const* places, int64_t count, int64_t steps) {
  const int64_t interval = std::clamp<int64_t>(steps / (count + 1), kUnrolledSteps, 32);
  return {places, places + count, interval - interval % kUnrolledSteps};
}

bool can_unroll(const Walk& walk, Range steps, int64_t width) {
  const int64_t run = walk.is_one_run() ? 0 : walk.run_length();
  return walk.run_stride() == width && (run | steps.begin | steps.end) % kUnrolledSteps == 0;
}

void multiply_rows(const Microkernels& microkernels, const TileRow& tiles, int64_t rows,
                   TileShape tile, int64_t element_bytes) {
  const int64_t vectors = ceil_div(tiles.columns * element_bytes, kVectorBytes);
  const int64_t panels = vectors / tile.vectors, last_vectors = vectors % tile.vectors;
  if (last_vectors == 0) return multiply_panels(microkernels, tiles, rows, tile);
  TileRow part = tiles;
  const int64_t bytes = panels * tile.vectors * kVectorBytes;
  part.columns = bytes / element_bytes;
  if (panels > 0) multiply_panels(microkernels, part, rows, tile);
  part.columns = tiles.columns - part.columns;
  part.rhs += panels * tiles.rhs_panel_stride;
  part.out += bytes;
  part.stage_column_bytes += bytes;
  multiply_panels(microkernels, part, rows, {kBlocking.tile_rows[last_vectors - 1], last_vectors});
}

const Microkernels* microkernels_for(Type type, Words words) {
  if (words == Words::single) {
    return with_compute_type(type, []<class T>(T) { return &kMicrokernels<T, Words::single>; });
  }
#if defined(HLITE_HAS_QUADS)
  if (words == Words::quads && has_quad_products()) return &kMicrokernels<uint32_t, Words::quads>;
#endif
  if (words == Words::quads) return nullptr;
#if defined(HLITE_HAS_S16_PAIRS)
  if (type == Type::s32) return &kMicrokernels<uint32_t, Words::paired>;
#endif
#if defined(HLITE_BF16_TARGET)
  // Only AMD's cores are known to issue the instruction as often as a multiply-add.
  if (type == Type::f32 && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd")) {
    return &kMicrokernels<float, Words::paired>;
  }
#endif
  return nullptr;
}

}  // namespace hlite
