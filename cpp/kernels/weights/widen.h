// Writing a block of weights out in f32, as one dense panel after another.
#pragma once

#include <cstddef>

#include "kernels/weights/panels.h"
#include "plan/weights.h"

namespace hlite {

using WidenLoop = void (*)(std::byte* wide, const WeightBlock& block);

// Null if the format has no loop for that scaling. Any format that weights may have has one for
// `Scaling::none`.
WidenLoop widen_loop_for(CodeFormat format, Scaling scaling);

// Applies one operation to what a WidenLoop wrote. Its factors, if any, are the block's `scales`.
void adjust(plan::WeightOp operation, std::byte* wide, const WeightBlock& block);

}  // namespace hlite
