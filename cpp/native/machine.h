// Whether this process makes machine code, and for which processors.
#pragma once

#include <string>

namespace hlite::native {

struct Target;

// Null if there is no encoder for this processor, if HLITE_NATIVE was 0 when this was first asked,
// or if the system refuses executable memory. Only kernels for AVX2 or NEON at least may use it.
const Target* own_target();

// The name of that target, or "".
std::string machine_family();

}  // namespace hlite::native
