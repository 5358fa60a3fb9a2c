#include "native/x86_assembler.h"

#include <algorithm>
#include <cstring>

namespace hlite::native::x86 {
namespace {

constexpr int kPoolAlignment = 64;
constexpr uint8_t kTrap = 0xCC;

bool fits_byte(int64_t value) { return value == static_cast<int8_t>(value); }

// The fourth bits of the three register numbers, as REX has them.
int extensions(int reg, Operand rm) {
  return (reg >> 3) << 2 | (rm.index >= 8) << 1 | rm.base >> 3;
}

}  // namespace

void Assembler::number(Immediate immediate) {
  for (int at = 0; at < immediate.bytes; ++at) code_.push_back(immediate.value >> 8 * at);
}

void Assembler::legacy(Opcode opcode, int reg, Operand rm, Immediate immediate,
                       bool has_byte_register) {
  constexpr uint8_t kPrefixes[] = {0, 0x66, 0xF3, 0xF2};
  if (opcode.prefix) code_.push_back(kPrefixes[opcode.prefix]);
  const int rex = opcode.w << 3 | extensions(reg, rm);
  if (rex || has_byte_register) code_.push_back(0x40 | rex);
  if (opcode.map == k0F) code_.push_back(0x0F);
  code_.push_back(opcode.byte);
  operands(reg, rm, immediate);
}

void Assembler::short_form(uint8_t opcode, int reg, bool is_wide) {
  if (is_wide || reg >= 8) code_.push_back(0x40 | is_wide << 3 | reg >> 3);
  code_.push_back(opcode | (reg & 7));
}

void Assembler::vex(Opcode opcode, bool is_256, int reg, int vvvv, Operand rm,
                    Immediate immediate) {
  const int inverted = ~extensions(reg, rm) & 7,
            last = (~vvvv & 15) << 3 | is_256 << 2 | opcode.prefix;
  if (opcode.map == k0F && !opcode.w && (inverted & 3) == 3) {
    code_.push_back(0xC5);
    code_.push_back((inverted & 4) << 5 | last);
  } else {
    code_.push_back(0xC4);
    code_.push_back(inverted << 5 | opcode.map);
    code_.push_back(opcode.w << 7 | last);
  }
  code_.push_back(opcode.byte);
  operands(reg, rm, immediate);
}

void Assembler::operands(int reg, Operand rm, Immediate immediate) {
  const auto modrm = [&](int mode, int low) {
    code_.push_back(mode << 6 | (reg & 7) << 3 | (low & 7));
  };
  if (rm.form == Operand::kRegister) {
    modrm(3, rm.base);
  } else if (rm.form == Operand::kPool) {
    modrm(0, rbp);
    const int64_t at = std::ssize(code_);
    references_.push_back({at, at + 4 + immediate.bytes, rm.offset, true});
    number({0, 4});
  } else {
    // The numbers of rbp and of rsp also stand for "no base" and for "a SIB byte follows".
    const int mode = rm.offset == 0 && (rm.base & 7) != rbp ? 0 : fits_byte(rm.offset) ? 1 : 2;
    const bool has_sib = rm.index >= 0 || (rm.base & 7) == rsp;
    modrm(mode, has_sib ? rsp : rm.base);
    if (has_sib)
      code_.push_back(rm.scale << 6 | (rm.index >= 0 ? rm.index & 7 : rsp) << 3 | (rm.base & 7));
    number({rm.offset, mode == 2 ? 4 : mode});
  }
  number(immediate);
}

int64_t Assembler::new_label() {
  labels_.push_back(-1);
  return std::ssize(labels_) - 1;
}

void Assembler::jump(int64_t label, int condition) {
  const int64_t back = labels_[label] - (std::ssize(code_) + 2);
  if (labels_[label] >= 0 && fits_byte(back)) {
    code_.push_back(condition < 0 ? 0xEB : 0x70 | condition);
    return number({back, 1});
  }
  if (condition >= 0) code_.push_back(0x0F);
  code_.push_back(condition < 0 ? 0xE9 : 0x80 | condition);
  references_.push_back({std::ssize(code_), std::ssize(code_) + 4, label, false});
  number({0, 4});
}

void Assembler::align(int alignment) {
  for (int64_t gap = -std::ssize(code_) & (alignment - 1); gap > 0;) {
    const int length = gap >= 8 ? 8 : std::min<int>(gap, 3);
    if (length == 8) bytes({0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0});
    if (length == 3) bytes({0x0F, 0x1F, 0});
    if (length == 2) bytes({0x66, 0x90});
    if (length == 1) bytes({0x90});
    gap -= length;
  }
}

Operand Assembler::pooled(std::span<const std::byte> constant) {
  const size_t size = constant.size(), offset = (pool_.size() + size - 1) / size * size;
  pool_.resize(offset + size);
  std::memcpy(&pool_[offset], constant.data(), size);
  return {Operand::kPool, 0, static_cast<int32_t>(offset)};
}

Code Assembler::finish() && {
  const int64_t instruction_bytes = std::ssize(code_);
  code_.resize((code_.size() / kPoolAlignment + 1) * kPoolAlignment, kTrap);
  for (const auto [at, end, target, is_to_pool] : references_) {
    const int32_t distance = (is_to_pool ? std::ssize(code_) + target : labels_[target]) - end;
    std::memcpy(&code_[at], &distance, sizeof(distance));
  }
  code_.insert(code_.end(), pool_.begin(), pool_.end());
  return {std::move(code_), instruction_bytes};
}

}  // namespace hlite::native::x86
