// From a body to machine code, in time that grows with its size.
#pragma once

#include <cstdint>

#include "native/body.h"
#include "native/target.h"

namespace hlite::native {

struct Generated {
  Code code;
  int64_t workspace_bytes;
  int64_t instruction_count;
};

// The code refers to the steps that the body calls, which must outlive it.
Generated generate(const Body& body, const Target& target);

// No exception can pass through generated code, which returns 1 in its place. This throws it again.
[[noreturn]] void throw_failure();

}  // namespace hlite::native
