// What the allocator must know of a processor family, and what it hands to that family's encoder.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "native/graph.h"

namespace hlite::native {

struct Location {
  enum Where : uint8_t {
    kNowhere,
    kRegister,   // `number`, of the bank that the value's kind has.
    kWorkspace,  // At the offset `number`.
    kConstant,   // The node `number`.
    kSlot,       // Where the node `number` is spilled. None is left when an encoder sees them.
  };

  Where where = kNowhere;
  int64_t number = 0;

  bool is_register() const { return where == kRegister; }
  bool operator==(const Location&) const = default;
};

struct Instruction {
  enum Action : uint8_t {
    kCompute,     // The node. Its result may share a register with any operand.
    kMove,        // The first operand, of the node's kind. One of the two places is a register.
    kLabel,       // Labels are numbered from zero.
    kJump,        // To the label `number`.
    kJumpIf,      // Likewise, if the node's comparison holds.
    kJumpUnless,  // Likewise, if it does not.
    kBurn,        // Takes `fuel`, and jumps if there was too little.
    kRefuel,      // Fills the tank.
    kCall,        // Graph::calls[number].
    kReturn,      // With 0.
  };

  Action action;
  Id node = kNone;
  int64_t number = 0, fuel = 0;
  Location result = {};
  std::array<Location, 4> operands = {};
};

// Registers as the bits of a mask. A function takes its floats in the first vector registers, and
// returns one in the very first.
struct Bank {
  uint32_t usable;
  uint32_t preserved;  // By calls. No vector register is.
  int scratch;         // Not usable, and free between instructions.
};

struct Allocation {
  std::vector<Instruction> instructions;
  int64_t label_count = 0;
  int64_t workspace_bytes = 0;
  uint32_t general_registers = 0;  // Those that it uses.
  bool has_calls = false, burns_fuel = false;
};

// A function `int(std::byte* workspace)`, and after its instructions the constants that it reads.
struct Code {
  std::vector<uint8_t> bytes;
  int64_t instruction_bytes;
};

struct Target {
  const char* name;
  int vector_bytes;
  std::array<Bank, 2> banks;  // The general registers, then the vector registers.
  // Whether operand b, a constant of the general bank, fits into the node's instruction.
  bool (*is_immediate)(const Node& node, int64_t constant);
  // The operand that may be a constant or in the workspace, or -1.
  int (*memory_operand)(const Node& node);
  Code (*encode)(const Graph& graph, const Allocation& allocation);
};

extern const Target kX86, kArm;

}  // namespace hlite::native
