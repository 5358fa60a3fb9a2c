// Depthwise kernels for a line of pixels whose windows overlap, which read each input once a row.
#pragma once

#include <cstdint>

#include "kernels/contraction/microkernel.h"

namespace hlite {

// Gives the same bits as the other kernels of `multiply_depthwise`. It may make an element twice.
using SlidingKernel = void (*)(const TileRow& tiles, const int64_t* rhs_depth, Range rows);

// For that many rows of lhs, which lie `step` bytes apart. Null if there is none.
SlidingKernel sliding_kernel_for(const TileRow& tiles, int64_t taps, int64_t step, int64_t rows);

}  // namespace hlite
