// Seeded random scalar programs, and arrays to run them on.
//
// The bits of a NaN that was computed are not specified. So floats are kept apart from integers,
// and none of those bits reaches an integer or a pred. An unsigned type stands for any bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <ranges>
#include <string>
#include <vector>

#include "plan/scalar.h"

namespace hlite::test {

bool has_machine_code();

// A few hundred seeds, unless HLITE_FUZZ_FIRST and HLITE_FUZZ_CASES ask for others.
std::ranges::iota_view<int64_t, int64_t> fuzz_cases();

struct Signature {
  std::string name;
  std::vector<Type> operands;
  Type result;
};

// The primitives of each operation but select. Operations that have many come several times.
const std::vector<std::vector<Signature>>& all_signatures();

// Edge cases, and ordinary numbers.
uint64_t random_bits(std::mt19937_64& random, Type type);

struct Buffer {
  Type type;
  std::vector<std::byte> bytes;

  // All NaNs are alike.
  bool operator==(const Buffer& other) const;
};

struct RandomBody {
  explicit RandomBody(uint64_t seed);

  plan::ScalarCode code;
  std::vector<Buffer> slots;
};

}  // namespace hlite::test
