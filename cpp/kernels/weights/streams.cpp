#include "kernels/weights/streams.h"

#include <algorithm>

#include "kernels/contraction/arithmetic.h"
#include "kernels/weights/codes.h"

namespace hlite {
namespace {

using codes::kLineVectors;
using codes::kWidth;
using codes::V;

constexpr int64_t kCacheLineBytes = 64;
// In bytes. Asking for more ahead than this disturbs the processor's own prefetching.
constexpr int64_t kNearAhead = 256, kFarAhead = 1024;

// Scales are nearly always floats. Zero points may also be of the codes' type.
template <class... Others>
struct Factors {
  static bool has(Type type) {
    return type == Type::f32 || type == Type::bf16 || type == Type::f16 ||
           ((type == Others::kType) || ...);
  }

  template <class Format>
  static HLITE_INLINE void widen(V* wide, const std::byte* line) {
#pragma GCC unroll 4
    for (int at = 0; at < kLineVectors; ++at) wide[at] = Format::widen(line, at);
  }

  template <class Codes>
  static HLITE_INLINE void read(V* wide, Type type, const std::byte* line) {
    __builtin_prefetch(line + kNearAhead);
    if (type == Type::f32) {
      widen<codes::Singles>(wide, line);
    } else if (type == Type::bf16) {
      widen<codes::Halves<format::bf16>>(wide, line);
    } else if (!((type == Others::kType && (widen<Others>(wide, line), true)) || ...)) {
      widen<codes::Halves<format::f16>>(wide, line);
    }
    Codes::to_rough_order(wide);
  }
};

using Scales = Factors<>;
using Zeros = Factors<codes::Integers<8, false>, codes::Integers<8, true>,
                      codes::Integers<4, false>, codes::Integers<4, true>>;

// Their sums must fit in registers, and scales are streams too.
constexpr int streams_for(int rows, Scaling scaling) {
  if (kLineVectors == 1 || (kLineVectors == 2 && rows == 1 && scaling == Scaling::none)) return 4;
  return rows * kLineVectors <= 4 ? 2 : 1;
}

// Memory is fastest for a few long streams, so each panel of a tile comes from another part of the
// block. Where the parts overlap, a panel is done twice.
template <class Format, Scaling kScaling, int kRows, int kStreams = streams_for(kRows, kScaling)>
bool multiply(const RowTile& given_tile, const WeightBlock& given, FactorTypes types) {
  constexpr int kBurst = kCacheLineBytes / Format::kLineBytes, kVectors = kStreams * kLineVectors;
  constexpr bool kHasScales = kScaling != Scaling::none,
                 kHasZeros = kScaling == Scaling::zero_and_scale;
  constexpr int64_t kCodesAhead = kHasScales || kStreams == 1 ? kFarAhead : kNearAhead;
  if constexpr (kRows == 1 && kStreams > 2) {
    if (given.panels <= 2) return multiply<Format, kScaling, 1, 2>(given_tile, given, types);
  }
  const RowTile tile = given_tile;  // The stores below cannot change copies.
  const WeightBlock block = given;
  const int64_t length = ceil_div(block.panels, kStreams);
  V magnified{};
  for (int64_t done = 0; done < length; ++done) {
    int64_t panels[kStreams];
    const std::byte *lines[kStreams], *scales[kStreams], *zeros[kStreams];
#pragma GCC unroll 4
    for (int at = 0; at < kStreams; ++at) {
      panels[at] = std::min(at * length, block.panels - length) + done;
      lines[at] = block.codes.first + panels[at] * block.codes.panel_stride;
      scales[at] = block.scales.first + panels[at] * block.scales.panel_stride;
      zeros[at] = block.zeros.first + panels[at] * block.zeros.panel_stride;
    }
    for (int64_t ahead = 0; done == 0 && ahead < kCodesAhead; ahead += kCacheLineBytes) {
#pragma GCC unroll 4
      for (int at = 0; at < kStreams; ++at) {
        __builtin_prefetch(lines[at] + ahead);
        if (kHasScales && ahead < kNearAhead) __builtin_prefetch(scales[at] + ahead);
      }
    }

    V totals[kRows * kVectors] = {};
    for (int64_t step = 0, group_end = block.groups.first; step < block.depth;) {
      V sums[kRows * kVectors] = {}, factors[kVectors];
      if constexpr (kHasZeros) {
#pragma GCC unroll 8
        for (int at = 0; at < kVectors; ++at) {
          const int part = at % kLineVectors;
          if (part == 0) Zeros::read<Format>(factors + at, types.zeros, zeros[at / kLineVectors]);
          magnified = codes::with_zero_magnified(magnified, factors[at]);
          factors[at] *= Format::rough_unit(part);
        }
      }
      const auto add_line = [&](int64_t line) __attribute__((always_inline)) {
#pragma GCC unroll 8
        for (int at = 0; at < kVectors; ++at) {
          V right = codes::quickest<Format>(lines[at / kLineVectors] + line * Format::kLineBytes,
                                            at % kLineVectors);
          if constexpr (kHasZeros) right -= factors[at];
#pragma GCC unroll 4
          for (int row = 0; row < kRows; ++row) {
            V& sum = sums[row * kVectors + at];
            sum = multiply_add(splat<V>(tile.rows[row * tile.row_stride + line]), right, sum);
          }
        }
      };
      const int64_t end = std::min({step + tile.longest_chain, group_end, block.depth});
      for (; step + kBurst <= end; step += kBurst) {
#pragma GCC unroll 4
        for (const std::byte* first : lines) {
          __builtin_prefetch(first + step * Format::kLineBytes + kCodesAhead);
        }
#pragma GCC unroll 8
        for (int line = 0; line < kBurst; ++line) add_line(step + line);
      }
      for (; step < end; ++step) add_line(step);

#pragma GCC unroll 8
      for (int at = 0; at < kVectors; ++at) {
        if constexpr (kHasScales) {
          if (at % kLineVectors == 0) {
            Scales::read<Format>(factors + at, types.scales, scales[at / kLineVectors]);
          }
          magnified = codes::with_magnified(magnified, factors[at]);
        }
#pragma GCC unroll 4
        for (int own = at; own < kRows * kVectors; own += kVectors) {
          totals[own] = kHasScales ? multiply_add(sums[own], factors[at], totals[own])
                                   : totals[own] + sums[own];
        }
      }
      if (step < group_end) continue;
      group_end += block.groups.length;
#pragma GCC unroll 4
      for (int at = 0; at < kStreams; ++at) {
        scales[at] += block.scales.step_stride;
        zeros[at] += block.zeros.step_stride;
      }
    }

#pragma GCC unroll 16
    for (int at = 0; at < kRows * kVectors; ++at) {
      const int row = at / kVectors, part = at % kLineVectors;
      if constexpr (kHasScales) {
        if (part == 0) codes::refine<Format>(totals + at);
        magnified = multiply_add(totals[at], V{}, magnified);
      }
      const int64_t column = panels[at % kVectors / kLineVectors] * kPanelColumns + part * kWidth;
      if (column >= tile.columns) continue;
      store_up_to(tile.out + row * tile.out_stride + column, totals[at], tile.columns - column);
    }
  }
  return codes::is_finite(magnified);
}

template <class Format, int kRows = std::min(4, kTallestTile)>
StreamLoop loop_for_floats(int64_t rows) {
  if constexpr (kRows == 0) {
    return nullptr;
  } else {
    return rows == kRows ? multiply<Format, Scaling::none, kRows>
                         : loop_for_floats<Format, kRows - 1>(rows);
  }
}

}  // namespace

StreamLoop stream_loop_for(int64_t rows, CodeFormat format, Scaling scaling, FactorTypes types) {
  if (!Scales::has(types.scales) || !Zeros::has(types.zeros)) return nullptr;
  return codes::with_format(format, [&]<class Format>(Format) -> StreamLoop {
    using enum Scaling;
    if constexpr (Format::kIsInteger && Format::kFusedRows == 4) {
      if (rows > 1) return nullptr;  // Those are bound by arithmetic, and gain nothing.
      return scaling == zero_and_scale ? multiply<Format, zero_and_scale, 1>
                                       : multiply<Format, scale, 1>;
    } else if constexpr (Format::kMostScaling == none &&
                         (Format::kFusedRows > 0 || std::is_same_v<Format, codes::Singles>)) {
      return loop_for_floats<Format>(rows);
    }
    return nullptr;
  });
}

}  // namespace hlite
