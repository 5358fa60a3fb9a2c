// The bytes of x86-64 instructions, in the legacy and the VEX encodings.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "native/target.h"

namespace hlite::native::x86 {

// clang-format off
enum Register { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15 };
// clang-format on

// What a ModRM byte names: a register, memory, or one of the constants that follow the code.
struct Operand {
  enum Form : uint8_t { kRegister, kMemory, kPool };

  Operand(int number) : form(kRegister), base(number) {}  // NOLINT: a register is an operand.
  Operand(Form form, int base, int32_t offset, int index = -1, int scale = 0)
      : form(form), base(base), index(index), scale(scale), offset(offset) {}

  bool is(int number) const { return form == kRegister && base == number; }

  Form form;
  int base, index = -1, scale = 0;
  int32_t offset = 0;
};

// The values are those of the VEX encoding.
enum Prefix : uint8_t { kNoPrefix, k66, kF3, kF2 };
enum Map : uint8_t { kOneByte, k0F, k0F38, k0F3A };

struct Opcode {
  Prefix prefix;
  Map map;
  uint8_t byte;
  bool w = false;

  Opcode wide(bool is_wide) const { return {prefix, map, byte, is_wide}; }
};

struct Immediate {
  int64_t value = 0;
  int bytes = 0;
};

class Assembler {
 public:
  explicit Assembler(int64_t label_count) : labels_(label_count, -1) {}

  void bytes(std::initializer_list<uint8_t> values) { code_.insert(code_.end(), values); }
  void number(Immediate immediate);

  // `reg` is a register, or the digit that extends the opcode. With `has_byte_register`, numbers 4
  // to 7 name the low bytes of their registers.
  void legacy(Opcode opcode, int reg, Operand rm, Immediate immediate = {},
              bool has_byte_register = false);
  // An opcode whose low bits name the register.
  void short_form(uint8_t opcode, int reg, bool is_wide = false);
  void vex(Opcode opcode, bool is_256, int reg, int vvvv, Operand rm, Immediate immediate = {});

  int64_t new_label();
  void place(int64_t label) { labels_[label] = std::ssize(code_); }
  // Always, unless there is a condition code.
  void jump(int64_t label, int condition = -1);
  // Adds instructions that do nothing, up to a multiple of `alignment`.
  void align(int alignment);

  Operand pooled(std::span<const std::byte> constant);

  Code finish() &&;

 private:
  // A distance to fill in: from the end of an instruction to a label, or to a place in the pool.
  struct Reference {
    int64_t at, end, target;
    bool is_to_pool;
  };

  void operands(int reg, Operand rm, Immediate immediate);

  std::vector<uint8_t> code_, pool_;
  std::vector<int64_t> labels_;
  std::vector<Reference> references_;
};

}  // namespace hlite::native::x86
