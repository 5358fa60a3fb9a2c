#include "kernels/weights/widen.h"

#include <algorithm>

#include "kernels/weights/codes.h"

namespace hlite {
namespace {

using codes::kLineVectors;
using codes::V;

template <class Format, Scaling kScaling>
void widen(std::byte* wide, const WeightBlock& given) {
  const WeightBlock block = given;  // The stores below cannot change a copy.
  for (int64_t panel = 0; panel < block.panels; ++panel) {
    codes::Reader<kScaling, 1> reader(block, panel);
    for (int64_t left = block.depth; left > 0;) {
      int64_t steps = reader.begin_steps(left);
      V zeros[kLineVectors], scales[kLineVectors];
#pragma GCC unroll 4
      for (int at = 0; at < kLineVectors; ++at) {
        if constexpr (kScaling == Scaling::zero_and_scale) zeros[at] = reader.zero(at);
        if constexpr (kScaling != Scaling::none) scales[at] = reader.scale(at);
      }
      for (left -= steps; steps > 0; --steps, wide += kWideLineBytes) {
        V line[kLineVectors];
#pragma GCC unroll 4
        for (int at = 0; at < kLineVectors; ++at) {
          line[at] = Format::widen(reader.line(at), at);
          if constexpr (kScaling == Scaling::zero_and_scale) line[at] -= zeros[at];
          if constexpr (kScaling != Scaling::none) line[at] *= scales[at];
        }
#pragma GCC unroll 4
        for (int at = 0; at < kLineVectors; ++at) store(wide + at * sizeof(V), line[at]);
        reader.next_step();
      }
    }
  }
}

template <class Formula>
void apply_factors(std::byte* wide, const WeightBlock block, Formula formula) {
  for (int64_t panel = 0; panel < block.panels; ++panel) {
    const std::byte* line = block.scales.first + panel * block.scales.panel_stride;
    int64_t steps = block.groups.first;
    for (int64_t left = block.depth; left > 0; steps = block.groups.length) {
      V factors[kLineVectors];
#pragma GCC unroll 4
      for (int at = 0; at < kLineVectors; ++at) factors[at] = codes::part_of<float>(line, at);
      steps = std::min(steps, left);
      for (left -= steps; steps > 0; --steps) {
#pragma GCC unroll 4
        for (const V factor : factors) {
          store(wide, formula(load<V>(wide), factor));
          wide += sizeof(V);
        }
      }
      line += block.scales.step_stride;
    }
  }
}

template <class Formula>
void apply(std::byte* wide, const WeightBlock& block, Formula formula) {
  const std::byte* const end = wide + block.panels * block.depth * kWideLineBytes;
#pragma GCC unroll 2
  for (; wide != end; wide += sizeof(V)) store(wide, formula(load<V>(wide)));
}

V subtract_as_integers(V x, V bits) {
  const auto difference = (codes::Words)math::convert<int32_t>(x) - (codes::Words)bits;
  return codes::to_float(difference);
}

}  // namespace

WidenLoop widen_loop_for(CodeFormat format, Scaling scaling) {
  return codes::with_format(format, scaling, []<class Format>(Format, auto known) -> WidenLoop {
    return widen<Format, known()>;
  });
}

void adjust(plan::WeightOp operation, std::byte* wide, const WeightBlock& block) {
  switch (operation) {
    case plan::WeightOp::add:
      return apply_factors(wide, block, [](V x, V y) { return x + y; });
    case plan::WeightOp::subtract:
      return apply_factors(wide, block, [](V x, V y) { return x - y; });
    case plan::WeightOp::multiply:
      return apply_factors(wide, block, [](V x, V y) { return x * y; });
    case plan::WeightOp::divide:
      return apply_factors(wide, block, [](V x, V y) { return x / y; });
    case plan::WeightOp::subtract_s32:
      return apply_factors(wide, block, [](V x, V y) { return subtract_as_integers(x, y); });
    case plan::WeightOp::round_to_bf16:
      return apply(wide, block, [](V x) { return format::bf16::nearest(x); });
    case plan::WeightOp::round_to_f16:
      return apply(wide, block, [](V x) { return format::f16::widen(format::f16::narrow(x)); });
  }
}

}  // namespace hlite
