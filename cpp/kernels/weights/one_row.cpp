#include "kernels/weights/one_row.h"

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
constexpr int64_t kNarrowCodesAhead = 1024, kFloatsAhead = 256, kFactorsAhead = 256;
constexpr int64_t kLongestChain = 64;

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
    __builtin_prefetch(line + kFactorsAhead);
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
constexpr int streams_for(Scaling scaling) {
  return kLineVectors == 1 || (kLineVectors == 2 && scaling == Scaling::none) ? 4 : 2;
}

// Memory is fastest for a few long streams, so each panel of a tile comes from another part of the
// block. Where the parts overlap, a panel is done twice.
template <class Format, Scaling kScaling, int kStreams = streams_for(kScaling)>
bool multiply(float* out, int64_t columns, const float* row, const WeightBlock& given,
              FactorTypes types) {
  constexpr int kBurst = kCacheLineBytes / Format::kLineBytes;
  constexpr bool kHasScales = kScaling != Scaling::none,
                 kHasZeros = kScaling == Scaling::zero_and_scale;
  constexpr int64_t kCodesAhead = kHasScales ? kNarrowCodesAhead : kFloatsAhead;
  if constexpr (kStreams > 2) {
    if (given.panels <= 2) return multiply<Format, kScaling, 2>(out, columns, row, given, types);
  }
  const WeightBlock block = given;  // The stores below cannot change a copy.
  const int64_t tiles = ceil_div(block.panels, kStreams);
  V magnified{};
  for (int64_t tile = 0; tile < tiles; ++tile) {
    int64_t panels[kStreams];
    const std::byte *lines[kStreams], *scales[kStreams], *zeros[kStreams];
#pragma GCC unroll 4
    for (int at = 0; at < kStreams; ++at) {
      panels[at] = std::min(at * tiles, block.panels - tiles) + tile;
      lines[at] = block.codes.first + panels[at] * block.codes.panel_stride;
      scales[at] = block.scales.first + panels[at] * block.scales.panel_stride;
      zeros[at] = block.zeros.first + panels[at] * block.zeros.panel_stride;
    }
    for (int64_t ahead = 0; tile == 0 && ahead < kCodesAhead; ahead += kCacheLineBytes) {
#pragma GCC unroll 4
      for (int at = 0; at < kStreams; ++at) {
        __builtin_prefetch(lines[at] + ahead);
        if (kHasScales && ahead < kFactorsAhead) __builtin_prefetch(scales[at] + ahead);
      }
    }

    V totals[kStreams][kLineVectors] = {};
    for (int64_t step = 0, group_end = block.groups.first; step < block.depth;) {
      V sums[kStreams][kLineVectors] = {}, offsets[kStreams][kLineVectors];
      if constexpr (kHasZeros) {
#pragma GCC unroll 4
        for (int at = 0; at < kStreams; ++at) {
          Zeros::read<Format>(offsets[at], types.zeros, zeros[at]);
#pragma GCC unroll 4
          for (int part = 0; part < kLineVectors; ++part) {
            magnified = codes::with_zero_magnified(magnified, offsets[at][part]);
            offsets[at][part] *= Format::rough_unit(part);
          }
        }
      }
      const auto add_line = [&](int64_t line) __attribute__((always_inline)) {
        const V factor = splat<V>(row[line]);
#pragma GCC unroll 16
        for (int each = 0; each < kStreams * kLineVectors; ++each) {
          const int at = each / kLineVectors, part = each % kLineVectors;
          V right = codes::quickest<Format>(lines[at] + line * Format::kLineBytes, part);
          if constexpr (kHasZeros) right -= offsets[at][part];
          sums[at][part] = multiply_add(factor, right, sums[at][part]);
        }
      };
      const int64_t end = std::min({step + kLongestChain, group_end, block.depth});
      for (; step + kBurst <= end; step += kBurst) {
#pragma GCC unroll 4
        for (const std::byte* first : lines) {
          __builtin_prefetch(first + step * Format::kLineBytes + kCodesAhead);
        }
#pragma GCC unroll 8
        for (int line = 0; line < kBurst; ++line) add_line(step + line);
      }
      for (; step < end; ++step) add_line(step);

#pragma GCC unroll 4
      for (int at = 0; at < kStreams; ++at) {
        V factors[kLineVectors];
        if constexpr (kHasScales) Scales::read<Format>(factors, types.scales, scales[at]);
#pragma GCC unroll 4
        for (int part = 0; part < kLineVectors; ++part) {
          if constexpr (kHasScales) {
            magnified = codes::with_magnified(magnified, factors[part]);
            totals[at][part] = multiply_add(sums[at][part], factors[part], totals[at][part]);
          } else {
            totals[at][part] += sums[at][part];
          }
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

#pragma GCC unroll 4
    for (int at = 0; at < kStreams; ++at) {
      if constexpr (kHasScales) codes::refine<Format>(totals[at]);
#pragma GCC unroll 4
      for (int part = 0; part < kLineVectors; ++part) {
        const int64_t column = panels[at] * kPanelColumns + part * kWidth;
        if constexpr (kHasScales) magnified = multiply_add(totals[at][part], V{}, magnified);
        if (column < columns) store_up_to(out + column, totals[at][part], columns - column);
      }
    }
  }
  return codes::is_finite(magnified);
}

}  // namespace

OneRowLoop one_row_loop_for(CodeFormat format, Scaling scaling, FactorTypes types) {
  if (!Scales::has(types.scales) || !Zeros::has(types.zeros)) return nullptr;
  return codes::with_format(format, [&]<class Format>(Format) -> OneRowLoop {
    using enum Scaling;
    if constexpr (Format::kIsInteger && Format::kFusedRows == 4) {
      return scaling == zero_and_scale ? multiply<Format, zero_and_scale> : multiply<Format, scale>;
    } else if constexpr (Format::kMostScaling == none &&
                         (Format::kFusedRows > 0 || std::is_same_v<Format, codes::Singles>)) {
      return multiply<Format, none>;
    }
    return nullptr;
  });
}

}  // namespace hlite
