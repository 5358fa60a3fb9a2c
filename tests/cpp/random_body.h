// Seeded random scalar programs, and arrays to run them on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "plan/scalar.h"

namespace hlite::test {

// The bits of a NaN that was computed are not specified. So a program keeps floats apart from
// integers, and lets none of those bits reach an integer or a pred.
struct RandomBody {
  struct Buffer {
    Type type;
    std::vector<std::byte> bytes;
  };

  explicit RandomBody(uint64_t seed);

  plan::ScalarCode code;
  std::vector<Buffer> slots;
};

}  // namespace hlite::test
