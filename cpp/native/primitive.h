// What one instruction set's kernels lend to the bodies that run beside them.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace hlite::native {

inline constexpr int kMostOperands = 3;

struct Primitive {
  // A loop of kernels/elementwise/loops.h whose operands are all vectors.
  using Loop = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);

  std::string name;
  Loop loop = nullptr;
  // If not null, gives the same bits for one float or double, which it takes and returns by value.
  void (*function)() = nullptr;
  int arity = 0, result_width = 0;
  std::array<int, kMostOperands> operand_widths = {};
  double nanoseconds = 0;  // For one element.
};

struct Kernels {
  // Throws InvalidPlan.
  Primitive (*find)(const std::string& name, int64_t arity);
  // Whether they are for AVX2 or NEON at least. Machine code rounds `dot_step` once, as those do.
  bool suit_machine_code;
};

}  // namespace hlite::native
