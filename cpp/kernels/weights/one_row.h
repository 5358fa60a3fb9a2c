// One row times weights in panels, which is most of the work of decoding a token.
#pragma once

#include <cstdint>

#include "kernels/weights/panels.h"

namespace hlite {

// Overwrites the first `columns` of `out` with row[block.depth] times the block.
//
// Layout:   each panel's lines lie one after another. The block's `ahead` is not used.
// Numerics: as for a MultiplyLoop. On integer codes it also fails if a sum is not finite. A
// column's sum
//           does not depend on the block's other panels.
using OneRowLoop = bool (*)(float* out, int64_t columns, const float* row, const WeightBlock& block,
                            FactorTypes types);

// Null if there is none. Integer codes always need scales.
OneRowLoop one_row_loop_for(CodeFormat format, Scaling scaling, FactorTypes types);

}  // namespace hlite
