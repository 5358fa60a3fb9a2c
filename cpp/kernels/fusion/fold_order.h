// What fixes the order in which a fold adds. The compiler cuts strips and scalar sums to match.
#pragma once

#include <cstdint>

namespace hlite {

inline constexpr int64_t kFoldPieceBytes = 4096;
inline constexpr int64_t kFoldRowGroup = 4;

}  // namespace hlite
