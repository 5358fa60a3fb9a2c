// AArch64 with NEON. Each instruction is one word, written here with its register fields zero.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "native/target.h"

namespace hlite::native {
namespace {

// x16 and x17 are the encoder's own, and so are the last two vector registers. x18 is the
// platform's. Calls preserve only half of v8 to v15, which are left alone.
constexpr int kScratch = 16, kAddress = 17, kWorkspace = 19, kFuel = 20, kPool = 21;
constexpr int kFramePointer = 29, kLink = 30, kZero = 31, kStack = 31;
constexpr int kScratchVector = 31, kOtherVector = 30;
constexpr uint32_t kClobbered = 0xFFFF, kPreserved = 0x7F << 22, kVectors = 0x3FFF00FF;

constexpr uint32_t kWide = 1u << 31;   // Of general registers.
constexpr uint32_t kDouble = 1 << 22;  // Of floats, or of lanes from 32 bits to 64.
constexpr uint32_t kAdd = 0x0B000000, kSubtract = 0x4B000000, kCompare = 0x6B000000;
constexpr uint32_t kAddImmediate = 0x11000000, kSubtractImmediate = 0x51000000,
                   kSetsFlags = 1 << 29;
constexpr uint32_t kOr = 0x2A000000, kSelect = 0x1A800000;
constexpr uint32_t kUnsignedField = 0x53000000, kSignedField = 0x13000000;
constexpr uint32_t kVectorOr = 0x4EA01C00, kBitSelect = 0x6E601C00;

enum ConditionCode { kNotEqual = 1, kLower = 3, kGreater = 12, kAlways = 14 };

// A conditional branch reaches 1 MB, and no Instruction takes more than 80 bytes.
constexpr size_t kMostForShortBranches = 12'000;

bool is_wide(const Node& node) {
  return lane_width(node.compares() ? node.from : node.kind.lane) == 8;
}

// Whether the constant is some low bits.
bool is_field(uint64_t constant) { return constant != 0 && (constant & (constant + 1)) == 0; }

int64_t with_sign(const Node& node, int64_t constant) {
  return is_wide(node) ? constant : static_cast<int32_t>(constant);
}

bool is_immediate(const Node& node, int64_t constant) {
  if (!node.kind.is_general()) return false;
  if (node.op == Op::bit_and) return is_field(constant);
  const int64_t value = with_sign(node, constant);
  return (node.compares() || node.op == Op::add || node.op == Op::subtract) && value > -4096 &&
         value < 4096;
}

int condition_code(const Node& node) {
  constexpr int kUnsigned[] = {0, 1, 3, 2, 9, 8}, kSigned[] = {0, 1, 11, 10, 13, 12};
  return (is_signed(node.from) ? kSigned : kUnsigned)[node.detail];
}

class Encoder {
 public:
  Encoder(const Graph& graph, const Allocation& allocation)
      : graph_(graph),
        allocation_(allocation),
        labels_(allocation.label_count + 1),
        exit_(allocation.label_count),
        has_long_branches_(allocation.instructions.size() > kMostForShortBranches) {
    const uint32_t saved =
        (allocation.general_registers & kPreserved) | 1 << kWorkspace | 1 << kFuel | 1 << kPool;
    for (int number = 0; number < kFramePointer; ++number) {
      if (saved >> number & 1) pushed_.push_back(number);
    }
    if (pushed_.size() % 2) pushed_.push_back(kScratch);
    if (allocation.has_calls) pushed_.insert(pushed_.begin(), {kFramePointer, kLink});
  }

  Code encode() && {
    for (size_t at = 0; at < pushed_.size(); at += 2)
      put(0xA9BF0000 | pushed_[at + 1] << 10, pushed_[at], kStack);
    copy(kWorkspace, 0);
    // The pool's address is this place's, and a distance that is filled in at the end.
    const int64_t pool_reference = std::ssize(words_);
    put(0x10000000, kPool);
    put(0x52800000, kScratch);
    put(0x72A00000, kScratch);
    put(kAdd | kWide, kPool, kPool, kScratch);
    if (allocation_.burns_fuel) set(kFuel, kFullTank);
    for (const Instruction& instruction : allocation_.instructions) encode(instruction);

    const int64_t instruction_bytes = 4 * std::ssize(words_);
    words_.resize((words_.size() + 3) / 4 * 4);
    const uint32_t distance = 4 * (std::ssize(words_) - pool_reference);
    words_[pool_reference + 1] |= (distance & 0xFFFF) << 5;
    words_[pool_reference + 2] |= distance >> 16 << 5;
    for (const auto [at, label, is_conditional] : branches_) {
      const uint32_t steps = labels_[label] - at;
      words_[at] |= is_conditional ? (steps & 0x7FFFF) << 5 : steps & 0x3FFFFFF;
    }
    words_.insert(words_.end(), pool_.begin(), pool_.end());
    std::vector<uint8_t> bytes(4 * words_.size());
    std::memcpy(bytes.data(), words_.data(), bytes.size());
    return {std::move(bytes), instruction_bytes};
  }

 private:
  struct Branch {
    int64_t at, label;
    bool is_conditional;
  };

  void put(uint32_t word, int d = 0, int n = 0, int m = 0) {
    words_.push_back(word | m << 16 | n << 5 | d);
  }

  void jump(int64_t label, int condition = kAlways) {
    const bool is_conditional = condition != kAlways && !has_long_branches_;
    if (condition != kAlways && has_long_branches_) put(0x54000040, condition ^ 1);
    branches_.push_back({std::ssize(words_), label, is_conditional});
    is_conditional ? put(0x54000000, condition) : put(0x14000000);
  }

  void encode(const Instruction& instruction) {
    const auto& [action, id, number, fuel, result, operands] = instruction;
    switch (action) {
      case Instruction::kCompute:
        return compute(graph_[id], result.number, operands);
      case Instruction::kMove:
        return move(graph_[id].kind, result, operands[0]);
      case Instruction::kLabel:
        labels_[number] = std::ssize(words_);
        return;
      case Instruction::kJump:
        return jump(number);
      case Instruction::kJumpIf:
      case Instruction::kJumpUnless:
        compare(graph_[id], operands);
        return jump(number, condition_code(graph_[id]) ^ (action == Instruction::kJumpUnless));
      case Instruction::kBurn:  // Much fuel is counted in units of 4096, rounded up.
        put(kSubtractImmediate | kSetsFlags |
                (fuel < 4096 ? fuel << 10 : 1 << 22 | (fuel + 4095) >> 12 << 10),
            kFuel, kFuel);
        return jump(number, kLower);
      case Instruction::kRefuel:
        return set(kFuel, kFullTank);
      case Instruction::kCall:
        return call(graph_.calls[number]);
      case Instruction::kReturn:
        set(0, 0);
        labels_[exit_] = std::ssize(words_);
        for (size_t at = pushed_.size(); at > 0; at -= 2)
          put(0xA8C10000 | pushed_[at - 1] << 10, pushed_[at - 2], kStack);
        return put(0xD65F0000, 0, kLink);
    }
  }

  void call(intptr_t function) {
    set(kScratch, function);
    put(0xD63F0000, 0, kScratch);
  }

  void call(const Call& callee) {
    for (int argument = 0; const auto [value, is_in_workspace] : callee.arguments) {
      set(argument, value);
      if (is_in_workspace) put(kAdd | kWide, argument, argument, kWorkspace);
      ++argument;
    }
    call(callee.function);
    if (!callee.may_fail) return;
    put(kCompare, kZero, 0, kZero);
    jump(exit_, kNotEqual);
  }

  void set(int target, uint64_t value) {
    const bool is_negative = static_cast<int64_t>(value) < 0;
    const uint32_t first = (is_negative ? ~value : value) & 0xFFFF;
    put((is_negative ? 0x92800000 : 0xD2800000) | first << 5, target);
    for (int part = 1; part < 4; ++part) {
      const uint32_t bits = value >> 16 * part & 0xFFFF;
      if (bits != (is_negative ? 0xFFFF : 0)) put(0xF2800000 | part << 21 | bits << 5, target);
    }
  }

  void copy(int target, int source) {
    if (target != source) put(kOr | kWide, target, kZero, source);
  }

  void copy_vector(int target, int source) {
    if (target != source) put(kVectorOr, target, source, source);
  }

  // Loads or stores `bytes` at base + (index << scale) + offset.
  void access(bool is_load, bool is_vector, int bytes, int value, int base, int64_t offset,
              int index = -1, int scale = 0) {
    const int size = std::countr_zero<unsigned>(bytes);
    const uint32_t word =
        0x38000000 | (size & 3) << 30 | is_vector << 26 | (size >> 2) << 23 | is_load << 22;
    constexpr uint32_t kByRegister = 0x206800;
    if (index >= 0 && offset == 0 && (scale == 0 || scale == size)) {
      return put(word | kByRegister | (scale != 0) << 12, value, base, index);
    }
    if (index >= 0) put(kAdd | kWide | scale << 10, kAddress, std::exchange(base, kAddress), index);
    if (offset >= 0 && offset % bytes == 0 && offset / bytes < 4096) {
      put(word | 1 << 24 | offset / bytes << 10, value, base);
    } else if (offset >= -256 && offset < 256) {
      put(word | (offset & 0x1FF) << 12, value, base);
    } else {
      const int spare = base == kAddress ? kScratch : kAddress;
      set(spare, offset);
      put(word | kByRegister, value, base, spare);
    }
  }

  // `key` names the words, so that the pool has them once.
  void load_constant(int target, int64_t key, const std::array<uint32_t, 4>& words) {
    const auto [found, is_new] = pooled_.try_emplace(key, 4 * pool_.size());
    if (is_new) pool_.insert(pool_.end(), words.begin(), words.end());
    access(true, true, 16, target, kPool, found->second);
  }

  void move(Kind kind, Location to, Location from) {
    const bool is_vector = !kind.is_general();
    if (!to.is_register())
      return access(false, is_vector, kind.stored_bytes(), from.number, kWorkspace, to.number);
    if (from.where == Location::kWorkspace)
      return access(true, is_vector, kind.stored_bytes(), to.number, kWorkspace, from.number);
    if (from.is_register())
      return is_vector ? copy_vector(to.number, from.number) : copy(to.number, from.number);
    const Node& constant = graph_[from.number];
    if (!is_vector) return set(to.number, constant.number);
    if (constant.op == Op::constant && constant.number == 0) return put(0x6F00E400, to.number);
    auto words =
        std::bit_cast<std::array<uint32_t, 4>>(std::array{constant.number, constant.number});
    if (constant.op == Op::table)
      std::copy_n(graph_.tables[constant.number].begin(), 4, words.begin());
    load_constant(to.number, from.number, words);
  }

  // Adds a register or an immediate, or subtracts it.
  void add(const Node& node, bool subtracts, uint32_t flags, int result,
           const std::array<Location, 4>& in) {
    flags |= is_wide(node) ? kWide : 0;
    if (in[1].is_register())
      return put((subtracts ? kSubtract : kAdd) | flags, result, in[0].number, in[1].number);
    const int64_t value = with_sign(node, graph_[in[1].number].number);
    put((subtracts != (value < 0) ? kSubtractImmediate : kAddImmediate) | flags |
            std::abs(value) << 10,
        result, in[0].number);
  }

  void compare(const Node& node, const std::array<Location, 4>& in) {
    add(node, true, kSetsFlags, kZero, in);
  }

  // Bits `low` to `high` of the source; if `high` is less, its bits up to that are moved up.
  void field(uint32_t word, bool wide, int result, int source, int low, int high) {
    put(word | (wide ? kWide | 1 << 22 : 0) | high << 10, result, source, low);
  }

  void compute(const Node& node, int result, const std::array<Location, 4>& in) {
    const Kind kind = node.kind;
    const int a = in[0].number;
    switch (node.op) {
      case Op::load:
      case Op::load_each:
      case Op::store: {
        const int bytes = kind.is_general() || node.op == Op::load_each ? kind.width() : kind.bytes;
        access(node.op != Op::store, !kind.is_general(), bytes,
               node.op == Op::store ? in[2].number : result, in[0].is_register() ? a : kWorkspace,
               node.number, in[1].is_register() ? in[1].number : -1, node.detail);
        if (node.op == Op::load_each) put(0x4E000400, result, result, bytes);
        return;
      }
      case Op::call_function:
        return call(node.number);
      case Op::transfer:
        return put((kind.width() == 8 ? 0x9E660000 : 0x1E260000) | !kind.is_general() << 16, result,
                   a);
      case Op::convert:
        return convert(node, result, a);
      default:
        if (kind.is_general()) return on_integer(node, result, in);
        on_vector(node, result, a, in[1].is_register() ? in[1].number : -1, in[2].number);
    }
  }

  void convert(const Node& node, int result, int source) {
    const Kind kind = node.kind;
    const int from = lane_width(node.from), to = kind.width();
    constexpr uint32_t kToFloat = 0x4E21D800, kToInteger = 0x4EA1B800, kNarrow = 0x0E212800;
    const auto lengthen = [&](int width, int lanes) {
      put((is_signed(node.from) ? 0x0F00A400 : 0x2F00A400) | 8 * width << 16, result, lanes);
    };
    if (kind.is_general()) {
      if (is_float(node.from)) return put(0x9E380000 | (from == 8) * kDouble, result, source);
      if (!is_signed(node.from)) return put(kOr, result, kZero, source);
      field(kSignedField, to == 8, result, source, 0, 8 * from - 1);
    } else if (graph_[node.operands[0]].kind.is_general()) {
      put(0x1E220000 | (from == 8) * kWide | (to == 8) * kDouble, result, source);
    } else if (is_float(node.from) && is_float(kind.lane)) {
      put(from == 4 ? 0x0E617800 : 0x0E616800, result, source);
    } else if (is_float(node.from) && to == 2) {
      put(0x0E216800, result, source);
    } else if (is_float(kind.lane) && from == 2) {
      put(0x0E217800, result, source);
    } else if (is_float(node.from)) {
      put(kToInteger | (from == 8) * kDouble, result, source);
      if (from == 8) put(kNarrow | 2 << 22, result, result);
    } else if (is_float(kind.lane)) {
      if (to == 8) lengthen(4, std::exchange(source, result));
      put(kToFloat | (to == 8) * kDouble, result, source);
    } else {
      for (int width = from; width < to; width *= 2) lengthen(width, std::exchange(source, result));
      for (int width = from; width > to; width /= 2)
        put(kNarrow | width / 4 << 22, result, std::exchange(source, result));
    }
  }

  void on_integer(const Node& node, int result, const std::array<Location, 4>& in) {
    const bool wide = node.kind.width() == 8, has_sign = is_signed(node.kind.lane);
    const int a = in[0].number, b = in[1].number, top = 8 * node.kind.width() - 1;
    const auto binary = [&](uint32_t word) { put(word | wide * kWide, result, a, b); };
    switch (node.op) {
      case Op::add:
      case Op::subtract:
        return add(node, node.op == Op::subtract, 0, result, in);
      case Op::bit_and:
        if (in[1].is_register()) return binary(0x0A000000);
        return field(kUnsignedField, wide, result, a, 0,
                     std::min<int>(std::bit_width<uint64_t>(graph_[b].number) - 1, top));
      case Op::bit_or:
        return binary(kOr);
      case Op::bit_xor:
        return binary(0x4A000000);
      case Op::multiply:
        return binary(0x1B007C00);
      case Op::multiply_high:
        return binary(has_sign ? 0x9B407C00 : 0x9BC07C00);
      case Op::divide:
        return binary(has_sign ? 0x1AC00C00 : 0x1AC00800);
      case Op::shift_left:
        if (in[1].is_register()) return binary(0x1AC02000);
        return field(kUnsignedField, wide, result, a, -node.number & top, top - node.number);
      case Op::shift_right:
        if (in[1].is_register()) return binary(has_sign ? 0x1AC02800 : 0x1AC02400);
        return field(has_sign ? kSignedField : kUnsignedField, wide, result, a, node.number, top);
      case Op::rotate_left:
        return put((wide ? 0x93C00000 : 0x13800000) | (-node.number & top) << 10, result, a, a);
      case Op::count_leading_zeros:
        return put(0x5AC01000 | wide * kWide, result, a);
      case Op::count_ones:  // Counts the bits of each byte, and adds those up.
        put(0x9E670000, kScratchVector, a);
        put(0x0E205800, kScratchVector, kScratchVector);
        put(0x0E31B800, kScratchVector, kScratchVector);
        return put(0x1E260000, result, kScratchVector);
      case Op::compare:
        compare(node, in);
        return put(kSelect | 1 << 10 | (condition_code(node) ^ 1) << 12, result, kZero, kZero);
      case Op::select:
        compare(node, in);
        return put(kSelect | wide * kWide | condition_code(node) << 12, result, in[2].number,
                   in[3].number);
      default: {
        const uint32_t size = node.from == Lane::s64 ? kWide : 0;
        set(kScratch, node.number);
        put(kCompare | size, kZero, a, kScratch);
        put(kSelect | size | kGreater << 12, result, kScratch, a);
        put(0x0AA00000 | size | (size ? 63 : 31) << 10, result, result,
            result);  // Zero if negative.
      }
    }
  }

  // result = mask ? a : b
  void blend(int result, int mask, int a, int b) {
    if (result != mask && result == b) return put(0x6EA01C00, result, a, mask);
    if (result != mask && result == a) return put(0x6EE01C00, result, b, mask);
    copy_vector(result, mask);
    put(kBitSelect, result, a, b);
  }

  void on_vector(const Node& node, int result, int a, int b, int c) {
    const Kind kind = node.kind;
    const bool on_floats = is_float(kind.lane), has_sign = is_signed(kind.lane),
               is_single = kind.lanes() == 1;
    const uint32_t size = (kind.width() == 8) * kDouble, no_sign = !has_sign << 29;
    const int bits = 8 * kind.width();
    const uint32_t lane_size = std::countr_zero<unsigned>(kind.width()) << 22;  // Of integers.
    const auto binary = [&](uint32_t word) { put(word, result, a, b); };
    const auto floats = [&](uint32_t of_one, uint32_t of_all) {
      return (is_single ? of_one : of_all) | size;
    };
    const uint32_t greater = floats(0x7EA0E400, 0x6EA0E400);
    switch (node.op) {
      case Op::add:
        return binary(on_floats ? floats(0x1E202800, 0x4E20D400) : 0x4E208400 | lane_size);
      case Op::subtract:
        return binary(on_floats ? floats(0x1E203800, 0x4EA0D400) : 0x6E208400 | lane_size);
      case Op::multiply:
        return binary(on_floats ? floats(0x1E200800, 0x6E20DC00) : 0x4E209C00 | lane_size);
      case Op::multiply_high:
        put(0x0E60C000 | no_sign, kScratchVector, a, b);
        put(0x4E60C000 | no_sign, kOtherVector, a, b);
        return put(0x4E405800, result, kScratchVector, kOtherVector);
      case Op::multiply_even:
        put(0x0EA12800, kScratchVector, a);
        put(0x0EA12800, kOtherVector, b);
        return put(0x0EA0C000 | no_sign, result, kScratchVector, kOtherVector);
      case Op::divide:
        return binary(floats(0x1E201800, 0x6E20FC00));
      case Op::minimum:
      case Op::maximum:
        if (!on_floats)
          return binary((node.op == Op::minimum ? 0x4E206C00 : 0x4E206400) | lane_size | no_sign);
        node.op == Op::minimum ? put(greater, kScratchVector, b, a)
                               : put(greater, kScratchVector, a, b);
        return blend(result, kScratchVector, a, b);
      case Op::bit_and:
        return binary(0x4E201C00);
      case Op::bit_or:
        return binary(kVectorOr);
      case Op::bit_xor:
        return binary(0x6E201C00);
      case Op::sqrt:
        return put(floats(0x1E21C000, 0x6EA1F800), result, a);
      case Op::round: {
        constexpr uint32_t kOfOne[] = {0x1E244000, 0x1E254000, 0x1E24C000, 0x1E25C000};
        constexpr uint32_t kOfAll[] = {0x4E218800, 0x4E219800, 0x4EA18800, 0x4EA19800};
        return put(floats(kOfOne[node.detail], kOfAll[node.detail]), result, a);
      }
      case Op::fma: {
        if (is_single) return binary(0x1F000000 | size | c << 10);
        const int sum = result != c && (result == a || result == b) ? kScratchVector : result;
        copy_vector(sum, c);
        put(0x4E20CC00 | size, sum, a, b);
        return copy_vector(result, sum);
      }
      case Op::shift_left:
        return b >= 0 ? binary(0x6EA04400 | size) : put(0x4F005400, result, a, bits + node.number);
      case Op::shift_right:
        if (b < 0) return put(0x4F000400 | no_sign, result, a, 2 * bits - node.number);
        put(0x6EA0B800 | size, kScratchVector, b);  // It is a shift left by the negative.
        return put(0x4EA04400 | no_sign | size, result, a, kScratchVector);
      case Op::compare:
        if (node.condition() == Condition::less)
          return put(on_floats ? greater : 0x4E203400 | lane_size, result, b, a);
        if (node.condition() == Condition::less_equal)
          return put(floats(0x7E20E400, 0x6E20E400), result, b, a);
        binary(on_floats ? floats(0x5E20E400, 0x4E20E400) : 0x6E208C00 | lane_size);
        if (node.condition() == Condition::not_equal) put(0x6E205800, result, result);
        return;
      case Op::blend:
        return blend(result, a, b, c);
      case Op::pair: {
        constexpr uint32_t kWords[] = {0x6E002000, 0x6E004000, 0x6E006000, 0x4E803800, 0x4E807800,
                                       0x4EC03800, 0x4EC07800, 0x4E801800, 0x4E805800};
        return binary(kWords[node.detail]);
      }
      case Op::mix:
        return mix(node.number & 15, result, a, b);
      default:
        permute(node.number & 0xFFFF, kind.bytes / 4, result, a);
    }
  }

  void mix(unsigned taken, int result, int a, int b) {
    if (result == b) std::swap(a, b), taken ^= 15;
    copy_vector(result, a);
    for (int word = 0; word < 4; ++word) {
      const bool takes_two = word % 2 == 0 && (taken >> word & 3) == 3;
      if (taken >> word & 1)
        put(0x6E000400 | word << 13, result, b, word << 3 | (takes_two ? 8 : 4));
      word += takes_two;
    }
  }

  // Only the first `count` words matter.
  void permute(int pattern, int count, int result, int source) {
    const auto word_of = [&](int word) { return pattern >> 4 * word & 3; };
    const int first = word_of(0);
    const auto is_like = [&](auto expected) {
      for (int word = 0; word < count; ++word) {
        if (word_of(word) != expected(word)) return false;
      }
      return true;
    };
    if (is_like([&](int) { return first; })) return put(0x4E000400, result, source, first << 3 | 4);
    if (first % 2 == 0 && is_like([&](int word) { return first + word % 2; })) {
      return put(0x4E000400, result, source, first << 3 | 8);
    }
    if (is_like([&](int word) { return (first + word) % 4; }))
      return put(0x6E000000 | first << 13, result, source, source);
    std::array<uint32_t, 4> bytes;
    for (int word = 0; word < 4; ++word) bytes[word] = 0x03020100 + 0x04040404 * word_of(word);
    load_constant(kScratchVector, -1 - pattern, bytes);
    put(0x4E000000, result, source, kScratchVector);
  }

  const Graph& graph_;
  const Allocation& allocation_;
  std::vector<uint32_t> words_, pool_;
  std::vector<int64_t> labels_;
  const int64_t exit_;
  const bool has_long_branches_;
  std::vector<Branch> branches_;
  std::vector<int> pushed_;
  std::unordered_map<int64_t, int64_t> pooled_;
};

Code encode(const Graph& graph, const Allocation& allocation) {
  return Encoder(graph, allocation).encode();
}

}  // namespace

const Target kArm = {
    "aarch64",
    16,
    {Bank{kClobbered | kPreserved, kPreserved, kScratch}, Bank{kVectors, 0, kScratchVector}},
    is_immediate,
    [](const Node&) { return -1; },
    encode};

}  // namespace hlite::native
