// Reductions of a strip by sum, product, maximum, minimum or a bitwise op.
#pragma once

#include <cstdint>
#include <string>

#include "kernels/fusion/fold_order.h"

namespace hlite {

// The elements of a strip in C order.
struct Slabs {
  int64_t outer, folded, inner;
  int64_t pitch = inner;  // From one row of a slab to the next. Only a lone slab's may be longer.
};

// Values that come from memory are asked for at least this far ahead, since the hardware's own
// prefetch runs too short a way.
inline constexpr int64_t kFoldPrefetchBytes = 2048;

// A core reads memory a third faster from a few places in turn than from one. Folds do so with
// rows that are at least this long.
inline constexpr int64_t kFoldStreamedBytes = 32 * kFoldPieceBytes;

// Combines values[outer, folded, inner] along the middle axis into totals[outer, inner].
//
// Start:    each total starts from the scalar `start` or, if that is null, from what it holds.
// Numerics: sums and products of floats have f64 totals. The order of such a sum depends on
//           `folded` and `inner` alone. Such a product stays in range wherever its running value
//           does.
// Prefetch: of the values that lie `ahead` bytes further on, which need not exist.
using FoldFunction = void (*)(void* totals, const void* values, const void* start, Slabs slabs,
                              int64_t ahead);

// Whether floats are added one after another, from first to last.
constexpr bool sums_in_order(int64_t folded, int64_t inner) { return folded < (inner > 1 ? 4 : 8); }

struct Fold {
  FoldFunction function;
  // The same for values that are totals already. Null if the fold cannot be cut into blocks.
  FoldFunction merge;
  int64_t value_width, total_width;
};

// Names are "<combiner>.<type>", such as "maximum.f32". Throws InvalidPlan.
const Fold& find_fold(const std::string& name);

}  // namespace hlite
