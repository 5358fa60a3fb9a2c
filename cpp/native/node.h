// The generator's own IR: operations that each take a few instructions on any processor.
#pragma once

#include <array>
#include <cstdint>

namespace hlite::native {

using Id = int32_t;  // Of a node.
inline constexpr Id kNone = -1;

// A group is a set of arrays that may overlap. Memory of no group is written only before a call,
// for that call to read, or by a call.
inline constexpr int32_t kNoGroup = -1;

enum class Lane : uint8_t { u8, u16, u32, u64, s8, s16, s32, s64, f32, f64 };

constexpr bool is_float(Lane lane) { return lane >= Lane::f32; }
constexpr bool is_signed(Lane lane) { return lane >= Lane::s8 && lane <= Lane::s64; }
constexpr int lane_width(Lane lane) {
  return is_float(lane) ? (lane == Lane::f32 ? 4 : 8) : 1 << static_cast<int>(lane) % 4;
}
constexpr Lane unsigned_lane(int width) { return static_cast<Lane>(__builtin_ctz(width)); }
constexpr Lane signed_lane(int width) { return static_cast<Lane>(4 + __builtin_ctz(width)); }
constexpr Lane float_lane(int width) { return width == 4 ? Lane::f32 : Lane::f64; }
constexpr uint64_t all_ones(int width) { return ~uint64_t{0} >> (64 - 8 * width); }
constexpr uint64_t in_every_lane(uint64_t bits, int width) {
  return bits * (all_ones(8) / all_ones(width));
}
constexpr uint64_t sign_bit(int width) { return uint64_t{1} << (8 * width - 1); }

// A general register holds one integer, with zeros above it. A vector register holds `bytes` of
// lanes, with anything above them. Shuffles see it as *words* of 4 bytes, and *halves* of 16. But
// for loading and storing them, it has a word for each integer of fewer bytes, with zeros above.
// Only a loop of such integers alone (narrow_loop.h) computes in their own lanes.
struct Kind {
  Lane lane = Lane::u64;
  uint8_t bytes = 0;  // Zero for a general register.

  // Where that many lanes are computed.
  static constexpr Kind of(Lane lane, int lanes = 1) {
    if (lanes == 1 && !is_float(lane)) return {lane, 0};
    return vector(lane_width(lane) >= 4 ? lane : is_signed(lane) ? Lane::s32 : Lane::u32, lanes);
  }
  static constexpr Kind vector(Lane lane, int lanes) {
    return {lane, static_cast<uint8_t>(lanes * lane_width(lane))};
  }

  constexpr bool is_general() const { return bytes == 0; }
  constexpr int bank() const { return !is_general(); }
  constexpr int width() const { return lane_width(lane); }
  constexpr int lanes() const { return is_general() ? 1 : bytes / width(); }
  // What it takes when spilled, or as a constant.
  constexpr int stored_bytes() const { return is_general() ? 8 : bytes <= 16 ? 16 : 32; }
  constexpr Kind as(Lane other) const { return {other, bytes}; }
  bool operator==(const Kind&) const = default;
};

// Each is beside its opposite. Floats have only the first four, and vectors of integers only
// `equal` and a signed `less`.
enum class Condition : uint8_t { equal, not_equal, less, greater_equal, less_equal, greater };

constexpr Condition opposite(Condition condition) {
  return static_cast<Condition>(static_cast<int>(condition) ^ 1);
}

enum class Rounding : uint8_t { nearest_even, down, up, toward_zero };

// The shuffles of two vectors that every processor has. The words of the second are 4 to 7.
inline constexpr std::array<std::array<uint8_t, 4>, 9> kPairings = {{
    {1, 2, 3, 4},
    {2, 3, 4, 5},
    {3, 4, 5, 6},  // Sliding.
    {0, 4, 1, 5},
    {2, 6, 3, 7},  // Interleaving words,
    {0, 1, 4, 5},
    {2, 3, 6, 7},  // or pairs of them.
    {0, 2, 4, 6},
    {1, 3, 5, 7},  // Taking every other word.
}};

// The operands are called a, b, c and d. General registers compute in lanes of 32 or 64 bits.
enum class Op : uint8_t {
  constant,  // `number`; in a vector register, over and over.
  table,     // Graph::tables[number].
  phi,       // A register that a Join sets.
  anchor,    // A place to insert loads at.

  // The address is a + (b << detail) + number. With no `a`, it is in the workspace.
  load,
  load_each,  // One lane, into all.
  store,      // Of c.

  add,
  subtract,
  multiply,
  divide,         // Of integers, only where C++ has it.
  multiply_high,  // In general registers of 64 bits, or lanes of 16.
  multiply_even,  // The whole products of the even lanes of 32 bits.
  fma,            // a * b + c, rounded once.
  sqrt,
  round,    // As `detail` says.
  minimum,  // a < b ? a : b, in vector registers.
  maximum,  // a > b ? a : b, likewise.
  bit_and,
  bit_or,
  bit_xor,
  // By b, which is less than the lane's bits, or else by `number`. Signed lanes keep their sign.
  shift_left,
  shift_right,
  rotate_left,  // By `number`. This and the next two are in general registers.
  count_leading_zeros,
  count_ones,

  // These compare a and b as `from`, by the Condition in `detail`.
  compare,  // Gives 0 or 1, or in a vector register a mask.
  select,   // Gives c or else d, in general registers.

  blend,  // b where the mask a is set, and c elsewhere.
  // From the lanes `from`. It is in the range of any narrower integer. To or from floats, lanes of
  // u16 are f16.
  convert,
  transfer,  // The bits of one lane, between a general and a vector register.

  permute,    // Word i is the word of its own half that the 4 bits at 4 * i of `number` name.
  mix,        // Word i is b's if bit i of `number` is set, and else a's.
  pair,       // In each half, the words of a and b that kPairings[detail] names.
  halves,     // The half of a that bit 0 of `detail` names, then that of b which bit 1 names.
  high_half,  // Of a.

  clamp_index,    // a, of type `from`, between zero and `number`.
  call_function,  // The one at `number`, on single floats. It has no effects.
  call,           // Graph::calls[number].

  // Control, for Graph::joins[number]. `end_loop` and `branch` compare as `select` does.
  loop,
  end_loop,  // Goes round again if the comparison holds.
  branch,    // Goes on if the comparison holds, and else to `otherwise`.
  otherwise,
  end_branch,
};

struct Node {
  Op op;
  Kind kind = {};
  std::array<Id, 4> operands = {kNone, kNone, kNone, kNone};
  int64_t number = 0;
  uint8_t detail = 0;
  Lane from = Lane::u64;
  int32_t group = kNoGroup;  // Of the array that it loads from or stores to.
  Id window = kNone;         // Loads are the same only if they are of one window.

  bool is_constant() const { return op == Op::constant || op == Op::table; }
  bool is_call() const { return op == Op::call || op == Op::call_function; }
  bool has_effect() const { return op == Op::store || op >= Op::call; }
  bool compares() const {
    return op == Op::compare || op == Op::select || op == Op::end_loop || op == Op::branch;
  }
  // Whether a and b may change places. The payload of a NaN may depend on it.
  bool is_commutative() const {
    return op == Op::add || op == Op::multiply || op == Op::multiply_even || op == Op::fma ||
           op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor;
  }
  Condition condition() const { return static_cast<Condition>(detail); }
  bool operator==(const Node&) const = default;
};

constexpr Node make_node(Op op, Kind kind, Id a = kNone, Id b = kNone, Id c = kNone) {
  return {op, kind, {a, b, c, kNone}};
}

constexpr Node make_conversion(Kind kind, Id a, Lane from) {
  Node node = make_node(Op::convert, kind, a);
  node.from = from;
  return node;
}

constexpr Node with_number(Node node, int64_t number) {
  node.number = number;
  return node;
}

}  // namespace hlite::native
