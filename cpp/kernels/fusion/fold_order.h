// What fixes the order in which a fold adds. The compiler cuts strips and scalar sums to match.
#pragma once

#include <cstdint>

namespace hlite {

// A long row is folded in pieces of this many bytes, whether it comes in one strip or in many.
inline constexpr int64_t kFoldPieceBytes = 4096;

// A few columns are summed this many rows at a time, in pairs.
inline constexpr int64_t kFoldRowGroup = 4;

}  // namespace hlite
