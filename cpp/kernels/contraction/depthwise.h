// The kernel of f32 products in which lhs, like rhs, has a value for each column.
#pragma once

#include <cstdint>

#include "kernels/contraction/microkernel.h"

namespace hlite {

// As `multiply_rows`, but the steps of rhs are at the offsets `rhs_depth`, and both operands have
// their columns side by side. It reads nothing past the last column.
//
// If `taps` is not zero, the steps of lhs come in runs of that many, all spaced alike. Rows whose
// windows overlap then share what they read.
void multiply_depthwise(const TileRow& tiles, const int64_t* rhs_depth, int64_t rows, int64_t taps);

}  // namespace hlite
