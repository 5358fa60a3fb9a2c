// The form in which kernels read weights. A line is 16 neighbouring columns at one step in depth,
// and a panel is those columns' lines. It is the same for every instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/view.h"

namespace hlite {

inline constexpr int64_t kPanelColumns = 16;
inline constexpr int64_t kWideLineBytes = kPanelColumns * sizeof(float);

struct CodeFormat {
  Type type;
  bool is_paired = false;  // Two s4 or u4 share a byte, and the first has its low half.

  int64_t bytes_of(int64_t count) const { return is_paired ? count / 2 : count * width_of(type); }
  int64_t line_bytes() const { return bytes_of(kPanelColumns); }
};

// Strides count bytes.
struct PanelLines {
  const std::byte* first;
  int64_t step_stride, panel_stride;
};

// Lines that the first `panels` panels of a loop ask the memory for, one at each step.
struct LinesAhead {
  PanelLines lines;
  int64_t panels;
};

// Which steps in depth share their factors: the `first` ones do, and then each `length`.
struct Groups {
  int64_t first, length;
};

// What is done to codes on their way into registers.
enum class Scaling { none, scale, zero_and_scale };

struct FactorTypes {
  Type zeros = Type::f32, scales = Type::f32;
};

// Some panels of weights: (code - zero) * scale, as far as the scaling goes. The factors have a
// line for each group, and are f32 unless FactorTypes come with the block.
struct WeightBlock {
  PanelLines codes, zeros, scales;
  Groups groups;
  int64_t depth, panels;
  LinesAhead ahead;
};

}  // namespace hlite
