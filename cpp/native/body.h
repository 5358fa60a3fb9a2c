// A scalar program that has been checked, and the memory that it runs in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "native/primitive.h"
#include "plan/scalar.h"

namespace hlite::native {

// A workspace is a run's own memory, aligned to 64. It holds this, the addresses of the arrays
// that have a shift, the local arrays, and then whatever the interpreter or the machine code needs.
struct WorkspaceHeader {
  std::byte* const* slots;
  Context* context;  // A Frame, if the body has calls.
};

// Where an array's first element is.
struct Array {
  enum Home {
    kSlot,      // `offset` bytes into the frame's slot.
    kConstant,  // At the address `offset`.
    kShifted,   // At the address that lies `offset` bytes into the workspace.
    kLocal,     // `offset` bytes into the workspace.
  };

  Home home;
  int64_t slot, offset;
  int group;  // Arrays of different groups share no byte.
};

// Whatever its values are, a body touches nothing but its workspace and its arrays.
struct Body {
  using Statement = decltype(plan::ScalarCode::statements)::value_type;

  // The `parameters` are read from the workspace at the start, and the `results` are written there
  // at the end. Throws InvalidPlan.
  Body(plan::ScalarCode record, const Kernels& kernels, std::span<const plan::Port> parameters = {},
       std::span<const plan::Port> results = {});

  int64_t size() const { return std::ssize(code.statements); }

  plan::ScalarCode code;
  std::vector<Array> arrays;
  int group_count = 0;
  std::vector<std::pair<int64_t, View>> shifted;  // With the place of each one's address.
  std::vector<int64_t> port_offsets;              // In the workspace: parameters, then results.
  int64_t workspace_bytes = 0;                    // Up to the end of the local arrays.
  bool has_calls = false;

  // For each value:
  std::vector<uint8_t> widths;
  std::vector<int32_t> variables;  // Its position in `code.variables`, or -1.

  // For each statement:
  std::vector<const Primitive*> primitives;  // Null, but for a Compute.
  std::vector<bool> is_needed;

  std::unordered_map<std::string, Primitive> primitives_by_name;
};

}  // namespace hlite::native
