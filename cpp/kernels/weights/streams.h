// Very few rows times weights in panels, which is most of the work of decoding a token.
#pragma once

#include <cstdint>

#include "kernels/weights/multiply.h"
#include "kernels/weights/panels.h"

namespace hlite {

// Overwrites the tile's `out` with its rows times the whole block, in one pass.
//
// Layout:   each panel's lines lie one after another. The block's `ahead` is not used.
// Numerics: as for a MultiplyLoop. On integer codes it also fails if a sum is not finite. A
//           column's sum does not depend on the block's other panels.
using StreamLoop = bool (*)(const RowTile& tile, const WeightBlock& block, FactorTypes types);

// Null if there is none. Integer codes always need scales.
StreamLoop stream_loop_for(int64_t rows, CodeFormat format, Scaling scaling, FactorTypes types);

}  // namespace hlite
