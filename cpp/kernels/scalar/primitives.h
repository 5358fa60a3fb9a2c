// This instruction set's primitives, as scalar programs see them.
#pragma once

#include "native/primitive.h"

namespace hlite {

extern const native::Kernels kOwnKernels;

}  // namespace hlite
