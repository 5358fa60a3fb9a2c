// x86-64 with AVX2, FMA and BMI2, under the System V calling convention.
#include <algorithm>
#include <bit>
#include <unordered_map>

#include "native/target.h"
#include "native/x86_assembler.h"

namespace hlite::native {
namespace {

using namespace x86;

// rax and rdx are the encoder's own, and so is the last vector register.
constexpr Register kWorkspace = rbx, kFuel = r15;
constexpr uint32_t kPreserved = 1 << rbp | 1 << r12 | 1 << r13 | 1 << r14;
constexpr uint32_t kClobbered = 1 << rcx | 1 << rsi | 1 << rdi | 0xF << r8;
constexpr Register kArguments[] = {rdi, rsi, rdx, rcx, r8};
constexpr int kScratchVector = 15;

enum ConditionCode { kNotEqual = 5, kAbove = 7, kNoSign = 9 };
// The digit of an operation on an immediate. Eight times it, plus 3, is its opcode on a register.
enum Arithmetic { kAdd = 0, kOr = 1, kAnd = 4, kSubtract = 5, kXor = 6, kCompare = 7 };

bool fits_word(int64_t value) { return value == static_cast<int32_t>(value); }

Opcode plain(uint8_t byte, bool is_wide = false) { return {kNoPrefix, kOneByte, byte, is_wide}; }
Opcode escaped(uint8_t byte, bool is_wide = false) { return {kNoPrefix, k0F, byte, is_wide}; }

bool takes_general_memory(const Node& node) {
  const Op op = node.op;
  return node.kind.is_general() && (node.compares() || op == Op::add || op == Op::subtract ||
                                    op == Op::multiply || (op >= Op::bit_and && op <= Op::bit_xor));
}

bool is_wide(const Node& node) {
  return lane_width(node.compares() ? node.from : node.kind.lane) == 8;
}

bool is_immediate(const Node& node, int64_t constant) {
  return takes_general_memory(node) && (!is_wide(node) || fits_word(constant));
}

int memory_operand(const Node& node) {
  if (node.kind.is_general()) return takes_general_memory(node) ? 1 : -1;
  if (node.op == Op::compare)
    return !is_float(node.from) && node.condition() == Condition::less ? 0 : 1;
  const bool is_arithmetic = node.op >= Op::add && node.op <= Op::shift_right;
  return node.operands[1] != kNone && (is_arithmetic || node.op == Op::blend || node.op == Op::mix)
             ? 1
             : -1;
}

int condition_code(const Node& node) {
  constexpr int kUnsigned[] = {4, 5, 2, 3, 6, 7}, kSigned[] = {4, 5, 12, 13, 14, 15};
  return (is_signed(node.from) ? kSigned : kUnsigned)[node.detail];
}

class Encoder {
 public:
  Encoder(const Graph& graph, const Allocation& allocation)
      : graph_(graph),
        allocation_(allocation),
        out_(allocation.label_count),
        exit_(out_.new_label()) {
    const uint32_t saved = (allocation.general_registers & kPreserved) | 1 << kWorkspace |
                           allocation.burns_fuel << kFuel;
    for (int number = 0; number < 16; ++number) {
      if (saved >> number & 1) pushed_.push_back(number);
    }
    if (allocation.has_calls && pushed_.size() % 2 == 0) pushed_.push_back(rcx);  // For alignment.
    is_loop_head_.resize(allocation.label_count);
    std::vector<bool> is_placed(allocation.label_count);
    bool is_cold = false;
    for (const Instruction& each : allocation.instructions) {
      uses_upper_halves_ |= each.node != kNone && graph[each.node].kind.bytes == 32;
      is_cold |= each.action == Instruction::kReturn;
      if (each.action == Instruction::kLabel) is_placed[each.number] = true;
      const bool jumps = each.action == Instruction::kJump || each.action == Instruction::kJumpIf;
      if (jumps && !is_cold && is_placed[each.number]) is_loop_head_[each.number] = true;
    }
  }

  Code encode() && {
    out_.bytes({0xF3, 0x0F, 0x1E, 0xFA});  // endbr64
    for (const int number : pushed_) out_.short_form(0x50, number);
    copy(kWorkspace, rdi);
    if (allocation_.burns_fuel) set(kFuel, kFullTank);
    for (const Instruction& instruction : allocation_.instructions) encode(instruction);
    for (const Clamp& clamp : clamps_) finish_clamp(clamp);
    return std::move(out_).finish();
  }

 private:
  // The way out of line for an index that is out of range.
  struct Clamp {
    int64_t label, back, limit;
    int index;
    bool is_wide;
  };

  void encode(const Instruction& instruction) {
    const auto& [action, id, number, fuel, result, operands] = instruction;
    switch (action) {
      case Instruction::kCompute:
        return compute(graph_[id], result.number, operands);
      case Instruction::kMove:
        return move(graph_[id].kind, result, operands[0]);
      case Instruction::kLabel:
        if (is_loop_head_[number]) out_.align(32);
        return out_.place(number);
      case Instruction::kJump:
        return out_.jump(number);
      case Instruction::kJumpIf:
      case Instruction::kJumpUnless:
        arithmetic(kCompare, graph_[id], operands[0].number, operands[1]);
        return out_.jump(number, condition_code(graph_[id]) ^ (action == Instruction::kJumpUnless));
      case Instruction::kBurn:
        with_immediate(kSubtract, false, kFuel, fuel);
        return out_.jump(number, 2);  // If it borrowed.
      case Instruction::kRefuel:
        return set(kFuel, kFullTank);
      case Instruction::kCall:
        return call(graph_.calls[number]);
      case Instruction::kReturn:
        set(rax, 0);
        clear_upper_halves();
        out_.place(exit_);
        for (size_t at = pushed_.size(); at-- > 0;) out_.short_form(0x58, pushed_[at]);
        return out_.bytes({0xC3});
    }
  }

  // Code that was compiled without AVX is slow while they hold anything.
  void clear_upper_halves() {
    if (uses_upper_halves_) out_.bytes({0xC5, 0xF8, 0x77});
  }

  void call(intptr_t function) {
    clear_upper_halves();
    set(rax, function);
    out_.legacy(plain(0xFF), 2, rax);
  }

  void call(const Call& callee) {
    for (const Register* argument = kArguments;
         const auto [value, is_in_workspace] : callee.arguments) {
      is_in_workspace ? out_.legacy(plain(0x8D, true), *argument, memory(kWorkspace, value))
                      : set(*argument, value);
      ++argument;
    }
    call(callee.function);
    if (!callee.may_fail) return;
    out_.legacy(plain(0x85), rax, rax);
    out_.jump(exit_, kNotEqual);
  }

  Operand memory(int base, int64_t offset, int index = -1, int scale = 0) {
    if (fits_word(offset))
      return {Operand::kMemory, base, static_cast<int32_t>(offset), index, scale};
    set(rdx, offset);
    out_.legacy(plain(0x03, true), rdx, base);
    return {Operand::kMemory, rdx, 0, index, scale};
  }

  Operand operand(Location place) {
    if (place.where == Location::kWorkspace) return memory(kWorkspace, place.number);
    if (place.where != Location::kConstant) return static_cast<int>(place.number);
    if (const auto found = constants_.find(place.number); found != constants_.end())
      return found->second;
    const Node& node = graph_[place.number];
    std::array<int64_t, 4> words;
    words.fill(node.number);
    if (node.op == Op::table) words = std::bit_cast<decltype(words)>(graph_.tables[node.number]);
    const Operand pooled =
        out_.pooled(std::as_bytes(std::span(words)).first(node.kind.stored_bytes()));
    return constants_.emplace(place.number, pooled).first->second;
  }

  // This leaves the flags alone.
  void set(int target, uint64_t value) {
    if (value > UINT32_MAX && fits_word(value))
      return out_.legacy(plain(0xC7, true), 0, target, {int64_t(value), 4});
    out_.short_form(0xB8, target, value > UINT32_MAX);
    out_.number({static_cast<int64_t>(value), value > UINT32_MAX ? 8 : 4});
  }

  void copy(int target, Operand source) {
    if (!source.is(target)) out_.legacy(plain(0x8B, true), target, source);
  }

  void move(Kind kind, Location to, Location from) {
    const bool is_256 = kind.bytes == 32;
    const bool is_number =
        from.where == Location::kConstant && graph_[from.number].op == Op::constant;
    if (!to.is_register()) {
      if (kind.is_general()) return out_.legacy(plain(0x89, true), from.number, operand(to));
      return out_.vex(escaped(0x11), is_256, from.number, 0, operand(to));
    }
    if (kind.is_general())
      return is_number ? set(to.number, graph_[from.number].number)
                       : copy(to.number, operand(from));
    if (is_number && graph_[from.number].number == 0) return zero_vector(to.number);
    out_.vex(escaped(from.is_register() ? 0x28 : 0x10), is_256, to.number, 0, operand(from));
  }

  void zero_vector(int target) { out_.vex(escaped(0x57), false, target, target, target); }

  void with_immediate(Arithmetic digit, bool wide, int target, int32_t value) {
    const bool is_short = value == static_cast<int8_t>(value);
    out_.legacy(plain(is_short ? 0x83 : 0x81, wide), digit, target, {value, is_short ? 1 : 4});
  }

  bool is_inline(const Node& node, Location place) const {
    return place.where == Location::kConstant && is_immediate(node, graph_[place.number].number);
  }

  void arithmetic(Arithmetic digit, const Node& node, int target, Location source) {
    if (is_inline(node, source))
      return with_immediate(digit, is_wide(node), target, graph_[source.number].number);
    out_.legacy(plain(8 * digit + 3, is_wide(node)), target, operand(source));
  }

  void compute(const Node& node, int result, const std::array<Location, 4>& in) {
    switch (node.op) {
      case Op::load:
      case Op::load_each:
      case Op::store:
        return access(node, node.op == Op::store ? in[2].number : result,
                      memory(in[0].is_register() ? in[0].number : +kWorkspace, node.number,
                             in[1].is_register() ? in[1].number : -1, node.detail));
      case Op::call_function:
        return call(node.number);
      case Op::transfer: {
        const Opcode movd{k66, k0F, 0x6E, node.kind.width() == 8};
        if (!node.kind.is_general()) return out_.vex(movd, false, result, 0, operand(in[0]));
        return out_.vex({k66, k0F, 0x7E, movd.w}, false, in[0].number, 0, result);
      }
      case Op::convert:
        return convert(node, result, in[0].number);
      default:
        node.kind.is_general() ? on_integer(node, result, in) : on_vector(node, result, in);
    }
  }

  void access(const Node& node, int value, Operand place) {
    const Kind kind = node.kind;
    const int width = kind.width();
    if (node.op == Op::load_each) {
      const Opcode broadcast = width == 4         ? Opcode{k66, k0F38, 0x18}
                               : kind.bytes == 32 ? Opcode{k66, k0F38, 0x19}
                                                  : Opcode{kF2, k0F, 0x12};
      out_.vex(broadcast, kind.bytes == 32, value, 0, place);
    } else if (!kind.is_general()) {
      const Prefix prefix = kind.bytes == 4 ? kF3 : kind.bytes == 8 ? kF2 : kNoPrefix;
      out_.vex({prefix, k0F, uint8_t(node.op == Op::load ? 0x10 : 0x11)}, kind.bytes == 32, value,
               0, place);
    } else if (node.op == Op::load) {
      out_.legacy(width >= 4 ? plain(0x8B, width == 8) : escaped(width == 1 ? 0xB6 : 0xB7), value,
                  place);
    } else {
      const Opcode store{width == 2 ? k66 : kNoPrefix, kOneByte, uint8_t(width == 1 ? 0x88 : 0x89),
                         width == 8};
      out_.legacy(store, value, place, {}, width == 1);
    }
  }

  void convert(const Node& node, int result, int source) {
    const Kind kind = node.kind;
    const int from = lane_width(node.from);
    const Prefix single_from = from == 4 ? kF3 : kF2, single_to = kind.width() == 4 ? kF3 : kF2;
    if (kind.is_general()) {
      const bool wide = kind.width() == 8;
      if (is_float(node.from))
        return out_.vex({single_from, k0F, 0x2C, wide}, false, result, 0, source);
      if (!is_signed(node.from)) return out_.legacy(plain(0x8B), result, source);
      const Opcode extend = from == 4 ? plain(0x63, true) : escaped(from == 1 ? 0xBE : 0xBF, wide);
      return out_.legacy(extend, result, source, {}, from == 1);
    }
    if (graph_[node.operands[0]].kind.is_general()) {
      zero_vector(result);  // Or the conversion would wait for what it keeps of that.
      return out_.vex({single_to, k0F, 0x2A, from == 8}, false, result, result, source);
    }
    if (is_float(node.from) && kind.lane == Lane::u16)
      return out_.vex({k66, k0F3A, 0x1D}, kind.lanes() == 8, source, 0, result, {0, 1});
    if (node.from == Lane::u16 && is_float(kind.lane))
      return out_.vex({k66, k0F38, 0x13}, kind.lanes() == 8, result, 0, source);
    if (kind.width() < 4) return narrow(kind, result, source);
    Opcode opcode{k66, k0F38,
                  uint8_t(is_signed(node.from) ? 0x25
                          : from == 4          ? 0x35
                          : from == 2          ? 0x33
                                               : 0x31)};
    if (is_float(node.from) && is_float(kind.lane)) {
      if (kind.lanes() == 1)
        return out_.vex({single_from, k0F, 0x5A}, false, result, source, source);
      opcode = {from == 4 ? kNoPrefix : k66, k0F, 0x5A};
    } else if (is_float(node.from)) {
      opcode = from == 4 ? Opcode{kF3, k0F, 0x5B} : Opcode{k66, k0F, 0xE6};
    } else if (is_float(kind.lane)) {
      opcode = kind.width() == 4 ? escaped(0x5B) : Opcode{kF3, k0F, 0xE6};
    }
    out_.vex(opcode, kind.lanes() * std::max(from, kind.width()) == 32, result, 0, source);
  }

  // The words are in range, so saturating them changes nothing.
  void narrow(Kind kind, int result, int source) {
    const bool has_two_halves = kind.lanes() == 8;
    if (has_two_halves) out_.vex({k66, k0F3A, 0x39}, true, source, 0, kScratchVector, {1, 1});
    out_.vex({k66, k0F38, 0x2B}, false, result, source, has_two_halves ? kScratchVector : source);
    if (kind.width() == 1) out_.vex({k66, k0F, 0x67}, false, result, result, result);
  }

  void on_integer(const Node& node, int result, std::array<Location, 4> in) {
    const bool wide = node.kind.width() == 8, has_sign = is_signed(node.kind.lane);
    if (node.is_commutative() && in[1].is_register() && in[1].number == result)
      std::swap(in[0], in[1]);
    const int a = in[0].number, b = in[1].number;
    const auto in_place = [&](Arithmetic digit) {
      const int target = in[1].is_register() && b == result && a != result ? rax : result;
      copy(target, a);
      arithmetic(digit, node, target, in[1]);
      copy(result, target);
    };
    switch (node.op) {
      case Op::add:
        if (a == result || !(in[1].is_register() || is_inline(node, in[1]))) return in_place(kAdd);
        return out_.legacy(
            plain(0x8D, wide), result,
            in[1].is_register() ? memory(a, 0, b) : memory(a, int32_t(graph_[b].number)));
      case Op::subtract:
        return in_place(kSubtract);
      case Op::bit_and:
        return in_place(kAnd);
      case Op::bit_or:
        return in_place(kOr);
      case Op::bit_xor:
        return in_place(kXor);
      case Op::multiply:
        if (is_inline(node, in[1]))
          return out_.legacy(plain(0x69, wide), result, a, {graph_[b].number, 4});
        copy(result, a);
        return out_.legacy(escaped(0xAF, wide), result, operand(in[1]));
      case Op::multiply_high:
        copy(rax, a);
        out_.legacy(plain(0xF7, true), has_sign ? 5 : 4, b);
        return copy(result, rdx);
      case Op::divide:
        copy(rax, a);
        has_sign ? out_.short_form(0x99, 0, wide) : set(rdx, 0);
        out_.legacy(plain(0xF7, wide), has_sign ? 7 : 6, b);
        return copy(result, rax);
      case Op::shift_left:
      case Op::shift_right: {
        const bool is_left = node.op == Op::shift_left;
        if (in[1].is_register())
          return out_.vex({is_left    ? k66
                           : has_sign ? kF3
                                      : kF2,
                           k0F38, 0xF7, wide},
                          false, result, b, a);
        copy(result, a);
        return out_.legacy(plain(0xC1, wide),
                           is_left    ? 4
                           : has_sign ? 7
                                      : 5,
                           result, {node.number, 1});
      }
      case Op::rotate_left:
        return out_.vex({kF2, k0F3A, 0xF0, wide}, false, result, 0, a,
                        {8 * node.kind.width() - node.number, 1});
      case Op::count_leading_zeros:
        return out_.legacy({kF3, k0F, 0xBD, wide}, result, a);
      case Op::count_ones:
        return out_.legacy({kF3, k0F, 0xB8, wide}, result, a);
      case Op::compare:
        arithmetic(kCompare, node, a, in[1]);
        out_.legacy(escaped(0x90 | condition_code(node)), 0, rax);
        return out_.legacy(escaped(0xB6), result, rax);
      case Op::select: {
        arithmetic(kCompare, node, a, in[1]);
        const bool is_reversed = in[2].number == result;
        if (!is_reversed) copy(result, operand(in[3]));
        return out_.legacy(escaped(0x40 | (condition_code(node) ^ is_reversed), wide), result,
                           operand(in[2 + is_reversed]));
      }
      default:
        clamp(node, result, a);
    }
  }

  // Indices are almost always in range, so a branch keeps the clamp off the critical path.
  void clamp(const Node& node, int result, int index) {
    const Clamp clamp{out_.new_label(), out_.new_label(), node.number, result,
                      node.from == Lane::s64};
    out_.legacy(plain(0x8B, clamp.is_wide), result, index);
    if (fits_word(clamp.limit)) {
      with_immediate(kCompare, clamp.is_wide, result, clamp.limit);
    } else {
      set(rax, clamp.limit);
      out_.legacy(plain(8 * kCompare + 3, true), result, rax);
    }
    out_.jump(clamp.label, kAbove);
    out_.place(clamp.back);
    clamps_.push_back(clamp);
  }

  void finish_clamp(const Clamp& clamp) {
    out_.place(clamp.label);
    out_.legacy(plain(0x85, clamp.is_wide), clamp.index, clamp.index);
    set(clamp.index, clamp.limit);
    out_.jump(clamp.back, kNoSign);
    set(clamp.index, 0);
    out_.jump(clamp.back);
  }

  void on_vector(const Node& node, int result, const std::array<Location, 4>& in) {
    const Kind kind = node.kind;
    const bool is_256 = kind.bytes == 32, wide = kind.width() == 8, is_single = kind.lanes() == 1;
    const bool on_floats = is_float(kind.lane), has_sign = is_signed(kind.lane);
    const int a = in[0].number;
    const auto binary = [&](Opcode opcode, Immediate immediate = {}) {
      out_.vex(opcode, is_256, result, a, operand(in[1]), immediate);
    };
    const auto floats = [&](uint8_t byte) {
      return Opcode{is_single ? (wide ? kF2 : kF3) : (wide ? k66 : kNoPrefix), k0F, byte};
    };
    const auto integers = [](uint8_t byte, Map map = k0F) { return Opcode{k66, map, byte}; };
    // Takes the opcodes for lanes of 1, 2, 4 and 8 bytes. One of two bytes starts with 0x38.
    const auto by_width = [&](std::array<uint16_t, 4> opcodes) {
      const uint16_t opcode = opcodes[std::countr_zero<unsigned>(kind.width())];
      return integers(opcode & 0xFF, opcode > 0xFF ? k0F38 : k0F);
    };
    switch (node.op) {
      case Op::add:
        return binary(on_floats ? floats(0x58) : by_width({0xFC, 0xFD, 0xFE, 0xD4}));
      case Op::subtract:
        return binary(on_floats ? floats(0x5C) : by_width({0xF8, 0xF9, 0xFA, 0xFB}));
      case Op::multiply:
        return binary(on_floats ? floats(0x59) : by_width({0, 0xD5, 0x3840}));
      case Op::multiply_high:
        return binary(integers(has_sign ? 0xE5 : 0xE4));
      case Op::multiply_even:
        return binary(has_sign ? integers(0x28, k0F38) : integers(0xF4));
      case Op::divide:
        return binary(floats(0x5E));
      case Op::minimum:
        return binary(on_floats  ? floats(0x5D)
                      : has_sign ? by_width({0x3838, 0xEA, 0x3839})
                                 : by_width({0xDA, 0x383A, 0x383B}));
      case Op::maximum:
        return binary(on_floats  ? floats(0x5F)
                      : has_sign ? by_width({0x383C, 0xEE, 0x383D})
                                 : by_width({0xDE, 0x383E, 0x383F}));
      case Op::bit_and:
        return binary(on_floats ? escaped(0x54) : integers(0xDB));
      case Op::bit_or:
        return binary(on_floats ? escaped(0x56) : integers(0xEB));
      case Op::bit_xor:
        return binary(on_floats ? escaped(0x57) : integers(0xEF));
      case Op::sqrt:
        return out_.vex(floats(0x51), is_256, result, is_single ? a : 0, a);
      case Op::round:
        return out_.vex(integers(0x08 + wide + 2 * is_single, k0F3A), is_256, result,
                        is_single ? a : 0, a, {node.detail | 8, 1});
      case Op::fma:
        return fma(kind, result, a, operand(in[1]), in[2].number);
      case Op::shift_left:
      case Op::shift_right: {
        const int way = node.op == Op::shift_left ? 2 : has_sign;
        if (in[1].where != Location::kNowhere)
          return binary(integers(0x45 + way, k0F38).wide(wide));
        return out_.vex(by_width({0, 0x71, 0x72, 0x73}), is_256, 2 + 2 * way, result, a,
                        {node.number, 1});
      }
      case Op::compare: {
        constexpr int kPredicates[] = {0, 4, 1, 0, 2};
        if (on_floats) return binary(floats(0xC2), {kPredicates[node.detail], 1});
        if (node.condition() == Condition::equal)
          return binary(by_width({0x74, 0x75, 0x76, 0x3829}));
        return out_.vex(by_width({0x64, 0x65, 0x66, 0x3837}), is_256, result, in[1].number,
                        operand(in[0]));
      }
      case Op::blend:
        return out_.vex(integers(kind.width() < 4 ? 0x4C : 0x4A, k0F3A), is_256, result,
                        in[2].number, operand(in[1]), {a << 4, 1});
      case Op::mix:
        return binary(integers(on_floats ? 0x0C : 0x02, k0F3A), {node.number, 1});
      case Op::pair: {
        constexpr uint8_t kInterleavings[] = {0x62, 0x6A, 0x6C, 0x6D};
        if (node.detail >= 7) return binary(escaped(0xC6), {node.detail == 7 ? 0x88 : 0xDD, 1});
        if (node.detail >= 3) return binary(integers(kInterleavings[node.detail - 3]));
        return out_.vex(integers(0x0F, k0F3A), is_256, result, in[1].number, a,
                        {4 * (node.detail + 1), 1});
      }
      case Op::halves:
        if (node.detail == 0) return binary(integers(0x18, k0F3A), {1, 1});
        if (node.detail == 2) return binary(integers(0x0C, k0F3A), {0xF0, 1});
        return binary(integers(0x06, k0F3A),
                      {0x20 | (node.detail & 1) | (node.detail & 2) << 3, 1});
      case Op::high_half:
        return out_.vex(integers(0x19, k0F3A), true, a, 0, result, {1, 1});
      default:
        permute(node.number, is_256, result, a);
    }
  }

  void fma(Kind kind, int result, int a, Operand b, int addend) {
    const bool is_256 = kind.bytes == 32;
    const auto form = [&](uint8_t byte) {
      return Opcode{k66, k0F38, uint8_t(byte + (kind.lanes() == 1)), kind.width() == 8};
    };
    if (result != addend && (result == a || b.is(result))) {
      return out_.vex(form(0x98), is_256, result, addend, result == a ? b : a);
    }
    if (result != addend) out_.vex(escaped(0x28), is_256, result, 0, addend);
    out_.vex(form(0xB8), is_256, result, a, b);
  }

  void permute(int64_t pattern, bool is_256, int result, int source) {
    const auto word_of = [&](int word) { return pattern >> 4 * word & 3; };
    if (!is_256 || pattern >> 16 == (pattern & 0xFFFF)) {
      const int64_t choice = word_of(0) | word_of(1) << 2 | word_of(2) << 4 | word_of(3) << 6;
      return out_.vex({k66, k0F, 0x70}, is_256, result, 0, source, {choice, 1});
    }
    auto found = shuffles_.find(pattern);
    if (found == shuffles_.end()) {
      std::array<std::byte, 32> bytes;
      for (int at = 0; at < 32; ++at) bytes[at] = std::byte(4 * word_of(at / 4) + at % 4);
      found = shuffles_.emplace(pattern, out_.pooled(bytes)).first;
    }
    out_.vex({k66, k0F38, 0x00}, true, result, source, found->second);
  }

  const Graph& graph_;
  const Allocation& allocation_;
  Assembler out_;
  const int64_t exit_;
  std::vector<int> pushed_;
  std::vector<bool> is_loop_head_;
  bool uses_upper_halves_ = false;
  std::vector<Clamp> clamps_;
  std::unordered_map<Id, Operand> constants_;
  std::unordered_map<int64_t, Operand> shuffles_;
};

}  // namespace

const Target kX86 = {"x86-64",
                     32,
                     {Bank{kPreserved | kClobbered, kPreserved, rax},
                      Bank{(1 << kScratchVector) - 1, 0, kScratchVector}},
                     is_immediate,
                     memory_operand,
                     [](const Graph& graph, const Allocation& allocation) {
                       return Encoder(graph, allocation).encode();
                     }};

}  // namespace hlite::native
