#include "native/arithmetic.h"

#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <unordered_map>

namespace hlite::native {
namespace {

using enum Operation;

// Operations on registers of one kind.
class Calculator {
 public:
  Calculator(Graph& graph, Kind kind) : graph_(graph), kind_(kind), width_(kind.width()) {}

  Id on_floats(Operation operation, Id a, Id b, Id c) {
    switch (operation) {
      case add:
        return op(Op::add, a, b);
      case subtract:
        return op(Op::subtract, a, b);
      case multiply:
        return op(Op::multiply, a, b);
      case divide:
        return op(Op::divide, a, b);
      case fma:
        return op(Op::fma, a, b, c);
      case negate:
        return op(Op::bit_xor, a, bits(sign_bit(width_)));
      case abs:
        return op(Op::bit_and, a, bits(~sign_bit(width_)));
      case sign:
        return choose(compare(Condition::less, real(0), a), real(1),
                      choose(compare(Condition::less, a, real(0)), real(-1), a));
      case minimum:
        return extreme(Op::minimum, Op::bit_or, a, b);
      case maximum:
        return extreme(Op::maximum, Op::bit_and, a, b);
      case clamp:
        return on_floats(minimum, on_floats(maximum, b, a, kNone), c, kNone);
      case sqrt:
        return op(Op::sqrt, a);
      case rsqrt:
        return op(Op::divide, real(1), op(Op::sqrt, a));
      case floor:
        return rounded(a, Rounding::down);
      case ceil:
        return rounded(a, Rounding::up);
      case round_nearest_even:
        return rounded(a, Rounding::nearest_even);
      case round_nearest_afz: {
        const Id under_half = real(width_ == 4 ? 0.5 - 0x1p-25 : 0.5 - 0x1p-54);
        const Id nudge = op(Op::bit_or, op(Op::bit_and, a, bits(sign_bit(width_))), under_half);
        return rounded(op(Op::add, a, nudge), Rounding::toward_zero);
      }
      case round_to_f16:
        return converted(f16_codes(a), Lane::u16);
      case round_to_bf16:
        return nearest_bf16(a);
      case is_finite:
        return compare(Condition::less, on_floats(abs, a, kNone, kNone), real(INFINITY));
      default:
        return compare(condition_of(operation), a, b);
    }
  }

  // Lanes of fewer than 32 bits fill a vector, and are shifted only by constants.
  Id on_integers(Operation operation, Id a, Id b, Id c) {
    const int top = 8 * width_ - 1;
    switch (operation) {
      case add:
        return op(Op::add, a, b);
      case subtract:
        return op(Op::subtract, a, b);
      case multiply:
        return product(a, b);
      case negate:
        return op(Op::subtract, bits(0), a);
      case abs:
        return choose(compare(Condition::less, a, bits(0)), op(Op::subtract, bits(0), a), a);
      case sign:
        return on_integers(clamp, bits(is_signed(kind_.lane) ? -1 : 0), a, bits(1));
      case minimum:
      case maximum:
        if (!kind_.is_general() && width_ <= 4) {
          return op(operation == minimum ? Op::minimum : Op::maximum, a, b);
        }
        if (operation == minimum) return choose(compare(Condition::less, a, b), a, b);
        return choose(compare(Condition::less, a, b), b, a);
      case clamp:
        return on_integers(minimum, on_integers(maximum, b, a, kNone), c, kNone);
      case divide:
      case remainder:
        return division(operation, a, b);
      case mulhi:
        return high_product(a, b);
      case bit_and:
        return op(Op::bit_and, a, b);
      case bit_or:
        return op(Op::bit_or, a, b);
      case bit_xor:
        return op(Op::bit_xor, a, b);
      case bit_not:
        return inverted(a);
      case shift_left:
      case shift_right_logical: {
        const Op shift = operation == shift_left ? Op::shift_left : Op::shift_right;
        if (const auto amount = known(b))
          return *amount > uint64_t(top) ? bits(0) : shifted(shift, a, *amount);
        return choose(compare(Condition::less, b, bits(top + 1)), op(shift, a, b), bits(0));
      }
      case shift_right_arithmetic: {
        if (is_wide_vector()) {  // Flipping the bits of a negative number makes it one that is not.
          const Id signs = as(Lane::s64).compare(Condition::less, a, bits(0));
          return op(Op::bit_xor,
                    on_integers(shift_right_logical, op(Op::bit_xor, a, signs), b, kNone), signs);
        }
        Calculator keeping_sign = as(signed_lane(width_));
        if (const auto amount = known(b)) {
          return keeping_sign.shifted(Op::shift_right, a, std::min<uint64_t>(*amount, top));
        }
        return keeping_sign.op(Op::shift_right, a, on_integers(minimum, b, bits(top), kNone));
      }
      case count_leading_zeros:
        return op(Op::count_leading_zeros, a);
      case popcnt:
        return op(Op::count_ones, a);
      case total_order_key: {
        const Id signs = on_integers(shift_right_arithmetic, a, bits(top), kNone);
        return op(Op::bit_xor, a, shifted(Op::shift_right, signs, 1));
      }
      default:
        return compare(condition_of(operation), a, b);
    }
  }

  Id converted(Id a, Lane from) { return graph_.add(make_conversion(kind_, a, from)); }

  // From an integer of 1 or 2 bytes, in 32-bit lanes.
  Id with_sign(Id a, Lane from) {
    if (!is_signed(from)) return a;
    if (kind_.is_general()) return converted(a, from);
    const int spare = 32 - 8 * lane_width(from);
    return as(Lane::s32).shifted(Op::shift_right, shifted(Op::shift_left, a, spare), spare);
  }

  // From a vector of u32, in two parts that are exact, so that only their sum is rounded.
  Id from_unsigned(Id a) {
    Calculator words(graph_, Kind::vector(Lane::u32, kind_.lanes()));
    const Id high = converted(words.shifted(Op::shift_right, a, 16), Lane::s32);
    return op(Op::fma, high, real(0x1p16), converted(words.low_bytes(a, 2), Lane::s32));
  }

  Id f16_codes(Id a) {
    return graph_.add(make_conversion(Kind::vector(Lane::u16, kind_.lanes()), a, Lane::f32));
  }

  // A bf16 that was just cut from a float is that float again.
  Id from_high_half(Id a) {
    const Node cut = graph_[a];
    if (cut.op == Op::shift_right && cut.number == 16 && cut.kind == kind_) {
      const Node& whole = graph_[cut.operands[0]];
      if (whole.op == Op::bit_and && known(whole.operands[1]) == 0xFFFF0000) return cut.operands[0];
    }
    return shifted(Op::shift_left, a, 16);
  }

  Id shifted(Op shift, Id a, int amount) {
    if (amount == 0) return a;
    if (width_ > 1) return graph_.add(with_number(make_node(shift, kind_, a), amount));
    // Processors shift no bytes, so what comes in from a neighbour is cleared.
    const Id kept = bits(shift == Op::shift_left ? 0xFF << amount : 0xFF >> amount);
    const Id moved = op(Op::bit_and, as(Lane::u16).shifted(shift, a, amount), kept);
    if (shift == Op::shift_left || !is_signed(kind_.lane)) return moved;
    const Id sign = bits(0x80 >> amount);
    return op(Op::subtract, op(Op::bit_xor, moved, sign), sign);
  }

  // From this calculator's floats.
  Id saturated(Id x, Lane to) {
    const Kind result = to == Lane::s64 ? Kind{to, 0} : Kind{to, uint8_t(4 * kind_.lanes())};
    Calculator integers(graph_, result);
    const double end = std::ldexp(1, 8 * result.width() - 1);
    const Id raised = op(Op::maximum, real(-end), x);
    if (result.width() < width_) {
      const Id inside = op(Op::minimum, raised, real(end - 1));
      return integers.converted(op(Op::bit_and, inside, compare(Condition::equal, x, x)),
                                kind_.lane);
    }
    const Id inside = op(Op::bit_and, raised, compare(Condition::less, x, real(end)));
    Id is_past = compare(Condition::less_equal, real(end), x);
    if (result.is_general()) is_past = graph_.add(make_node(Op::transfer, {Lane::u32, 0}, is_past));
    return integers.choose(is_past, integers.bits(sign_bit(result.width()) - 1),
                           integers.converted(inside, kind_.lane));
  }

  Id low_bytes(Id a, int width) { return op(Op::bit_and, a, bits(all_ones(width))); }

  // The bytes at even places (0) or at odd ones (1), each in a lane of 16 bits.
  Id widened(Id a, int parity) {
    const bool has_sign = is_signed(kind_.lane);
    Calculator pairs = as(has_sign ? Lane::s16 : Lane::u16);
    if (const auto byte = known(a)) return pairs.bits(has_sign ? int8_t(*byte) : *byte);
    if (parity == 0 && !has_sign) return pairs.low_bytes(a, 1);
    return pairs.shifted(Op::shift_right, parity ? a : pairs.shifted(Op::shift_left, a, 8), 8);
  }

  // The opposite, which takes the low byte of each lane.
  Id narrowed(Id even, Id odd) {
    Calculator pairs = as(Lane::u16);
    return op(Op::bit_or, pairs.low_bytes(even, 1), pairs.shifted(Op::shift_left, odd, 8));
  }

 private:
  static Condition condition_of(Operation operation) {
    return operation == equal       ? Condition::equal
           : operation == not_equal ? Condition::not_equal
           : operation == less      ? Condition::less
                                    : Condition::less_equal;
  }

  bool is_wide_vector() const { return !kind_.is_general() && width_ == 8; }
  Calculator as(Lane lane) const { return {graph_, kind_.as(lane)}; }
  Id bits(uint64_t value) { return graph_.constant(kind_, value); }
  Id real(double value) {
    return bits(width_ == 4 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                            : std::bit_cast<uint64_t>(value));
  }

  // The bits that every lane has, if that is known.
  std::optional<uint64_t> known(Id id) const {
    if (graph_[id].op != Op::constant) return std::nullopt;
    const uint64_t number = graph_[id].number, low = number & all_ones(width_);
    if (!kind_.is_general() && number != in_every_lane(low, width_)) return std::nullopt;
    return low;
  }

  // Work that is blind to the sign has one form, so that it is done once.
  Id op(Op op, Id a, Id b = kNone, Id c = kNone) {
    Node node = make_node(op, kind_, a, b, c);
    const bool is_blind = op == Op::subtract || (node.is_commutative() && op != Op::multiply_even);
    if (is_blind && is_signed(kind_.lane)) node.kind.lane = unsigned_lane(width_);
    return graph_.add(node);
  }

  Id inverted(Id a) { return op(Op::bit_xor, a, bits(-1)); }

  Id rounded(Id a, Rounding rounding) {
    Node node = make_node(Op::round, kind_, a);
    node.detail = static_cast<uint8_t>(rounding);
    return graph_.add(node);
  }

  Id compare(Condition condition, Id a, Id b) {
    if (kind_.is_general()) {
      return graph_.add(graph_.test(condition, kind_.lane, a, b).node(Op::compare, {Lane::u32, 0}));
    }
    if (!is_float(kind_.lane)) {
      if (condition == Condition::not_equal) return inverted(compare(Condition::equal, a, b));
      if (condition == Condition::less_equal) return inverted(compare(Condition::less, b, a));
      if (condition == Condition::less && !is_signed(kind_.lane)) {
        const Id flip = bits(sign_bit(width_));
        return as(signed_lane(width_))
            .compare(condition, op(Op::bit_xor, a, flip), op(Op::bit_xor, b, flip));
      }
    }
    return graph_.add(Test{condition, kind_.lane, a, b}.node(Op::compare, kind_));
  }

  Id choose(Id truth, Id a, Id b) {
    if (kind_.is_general()) return graph_.add(graph_.test(truth).node(Op::select, kind_, a, b));
    const Node& mask = graph_[truth];
    if (mask.op == Op::bit_xor && known(mask.operands[1]) == all_ones(width_)) {
      return op(Op::blend, mask.operands[0], b, a);
    }
    return op(Op::blend, truth, a, b);
  }

  // A NaN in either operand is the result, and `tie` settles between zeros.
  Id extreme(Op pick, Op tie, Id a, Id b) {
    const auto is_plain = [&](Id id) {
      const uint64_t magnitude = known(id).value_or(0) & ~sign_bit(width_);
      return magnitude > 0 && magnitude <= known(real(INFINITY));
    };
    if (is_plain(a)) return op(pick, a, b);
    if (is_plain(b)) return op(pick, b, a);
    if (known(a) == 0) std::swap(a, b);
    if (pick == Op::maximum && known(b) == 0)
      return choose(compare(Condition::less_equal, a, b), b, a);
    const Id picked = choose(compare(Condition::not_equal, a, a), a, op(pick, a, b));
    return choose(compare(Condition::equal, a, b), op(tie, a, b), picked);
  }

  Id nearest_bf16(Id x) {
    Calculator words = as(Lane::u32);
    const Id is_odd = words.op(Op::bit_and, words.shifted(Op::shift_right, x, 16), bits(1));
    const Id biased = words.op(Op::add, words.op(Op::add, x, bits(0x7FFF)), is_odd);
    const Id quiet = words.op(Op::bit_or, x, bits(0x400000));
    const Id chosen = choose(compare(Condition::not_equal, x, x), quiet, biased);
    return op(Op::bit_and, chosen, bits(0xFFFF0000));
  }

  Id product(Id a, Id b) {
    if (known(a)) std::swap(a, b);
    const uint64_t factor = known(b).value_or(0);
    if (std::has_single_bit(factor)) return shifted(Op::shift_left, a, std::countr_zero(factor));
    if (width_ == 1) return narrowed(byte_products(a, b, 0), byte_products(a, b, 1));
    if (!is_wide_vector()) return op(Op::multiply, a, b);
    const auto of_low_words = [&](Id x, Id y) { return as(Lane::u32).op(Op::multiply_even, x, y); };
    const auto high = [&](Id x) { return shifted(Op::shift_right, x, 32); };
    Id across = of_low_words(high(a), b);
    if (!known(b) || factor >> 32) across = op(Op::add, across, of_low_words(a, high(b)));
    return op(Op::add, of_low_words(a, b), shifted(Op::shift_left, across, 32));
  }

  Id byte_products(Id a, Id b, int parity) {
    return as(Lane::u16).op(Op::multiply, widened(a, parity), widened(b, parity));
  }

  Id high_product(Id a, Id b) {
    if (width_ == 1) {
      Calculator pairs = as(Lane::u16);
      return op(Op::bit_or, pairs.shifted(Op::shift_right, byte_products(a, b, 0), 8),
                pairs.op(Op::bit_and, byte_products(a, b, 1), pairs.bits(0xFF00)));
    }
    if (width_ != 4) return op(Op::multiply_high, a, b);
    Calculator wide = as(Lane::u64);
    if (kind_.is_general()) {
      const auto widened = [&](Id x) {
        if (!is_signed(kind_.lane)) return x;
        return known(x) ? wide.bits(static_cast<int32_t>(*known(x))) : wide.converted(x, Lane::s32);
      };
      return wide.shifted(Op::shift_right, wide.op(Op::multiply, widened(a), widened(b)), 32);
    }
    const auto odd = [&](Id x) { return known(x) ? x : wide.shifted(Op::shift_right, x, 32); };
    const Id of_even = wide.shifted(Op::shift_right, op(Op::multiply_even, a, b), 32);
    const Id of_odd = op(Op::multiply_even, odd(a), odd(b));
    const int odd_words = 0xAA & ((1 << kind_.lanes()) - 1);
    return graph_.add(with_number(make_node(Op::mix, kind_, of_even, of_odd), odd_words));
  }

  // Dividing by -1 is negating, so that neither that nor dividing by zero reaches the processor.
  Id division(Operation operation, Id x, Id y) {
    const bool has_sign = is_signed(kind_.lane);
    const auto exact = [&](Id divisor) {
      const Id quotient = op(Op::divide, x, divisor);
      return operation == divide ? quotient : op(Op::subtract, x, product(quotient, divisor));
    };
    if (known(y).value_or(0) != 0 && known(y) != all_ones(width_)) return exact(y);
    const Id is_zero = compare(Condition::equal, y, bits(0));
    const Id is_minus_one = compare(Condition::equal, y, bits(-1));
    const Id nonzero = choose(is_zero, bits(1), y);
    Id result = exact(has_sign ? choose(is_minus_one, bits(1), nonzero) : nonzero);
    if (has_sign && operation == divide) {
      result = choose(is_minus_one, op(Op::subtract, bits(0), x), result);
    }
    return choose(is_zero, operation == divide ? bits(-1) : x, result);
  }

  Graph& graph_;
  const Kind kind_;
  const int width_;
};

Id conversion(Graph& graph, const Meaning& meaning, int lanes, Id x) {
  const Lane from = meaning.lane, to = meaning.result;
  const int width = lane_width(to);
  Calculator source(graph, Kind::of(from, lanes)), target(graph, Kind::of(to, lanes));
  Calculator words(graph, Kind::of(Lane::u32, lanes));
  switch (meaning.operation) {
    case from_f16:
      x = graph.add(lanes == 1 ? make_node(Op::transfer, Kind::vector(Lane::u32, 1), x)
                               : make_conversion(Kind::vector(Lane::u16, lanes), x, Lane::u32));
      return target.converted(x, Lane::u16);
    case to_f16:
      return Calculator(graph, Kind::vector(Lane::u32, lanes))
          .converted(source.f16_codes(x), Lane::u16);
    case from_bf16:
      return words.from_high_half(x);
    case to_bf16:
      return Calculator(graph, Kind::vector(Lane::u32, lanes))
          .shifted(Op::shift_right, source.on_floats(round_to_bf16, x, kNone, kNone), 16);
    case truncate:
      return width == 4 ? words.converted(x, Lane::u32) : words.low_bytes(x, width);
    case extend:
      if (lane_width(from) < 4) x = words.with_sign(x, from);
      if (width == 2 && is_signed(from)) return words.low_bytes(x, width);
      if (width < 8 || (lanes == 1 && !is_signed(from))) return x;
      return target.converted(x, is_signed(from) ? Lane::s32 : Lane::u32);
    default:
      if (!is_float(to)) return source.saturated(x, to);
      if (from != Lane::u32) return target.converted(x, from);
      return lanes > 1 ? target.from_unsigned(x) : target.converted(x, Lane::s64);
  }
}

// Computes in 32 bits, and cuts the result down again.
Id on_narrow_integers(Graph& graph, const Meaning& meaning, int lanes, Id a, Id b) {
  const Operation operation = meaning.operation;
  // A vector compares with a sign sooner than without, and these are not negative.
  const bool has_sign = is_signed(meaning.lane) || (lanes > 1 && meaning.gives_pred());
  Calculator words(graph, Kind::of(has_sign ? Lane::s32 : Lane::u32, lanes));
  const int width = lane_width(meaning.lane);
  a = words.with_sign(a, operation == shift_right_arithmetic ? signed_lane(width) : meaning.lane);
  if (b != kNone) b = words.with_sign(b, meaning.lane);
  Id result = words.on_integers(operation == mulhi ? multiply : operation, a, b, kNone);
  if (operation == mulhi) result = words.shifted(Op::shift_right, result, 8 * width);
  const bool fits = meaning.gives_pred() || (operation >= bit_and && operation <= bit_xor);
  return fits ? result : words.low_bytes(result, width);
}

}  // namespace

Meaning Meaning::of(std::string_view name) {
  if (name == "convert.f16.f32") return {from_f16, Lane::u16, Lane::f32, false, true};
  if (name == "convert.f32.f16") return {to_f16, Lane::f32, Lane::u16, false, true};
  if (name == "convert.bf16.f32") return {from_bf16, Lane::u16, Lane::f32, false, true};
  if (name == "convert.f32.bf16") return {to_bf16, Lane::f32, Lane::u16, false, true};
  // clang-format off
#define HLITE_NAMED(operation) {#operation, operation}
  static const std::unordered_map<std::string_view, Operation> operations = {
      HLITE_NAMED(add), HLITE_NAMED(subtract), HLITE_NAMED(multiply), HLITE_NAMED(negate),
      HLITE_NAMED(abs), HLITE_NAMED(sign), HLITE_NAMED(minimum), HLITE_NAMED(maximum),
      HLITE_NAMED(clamp), HLITE_NAMED(divide), HLITE_NAMED(remainder), HLITE_NAMED(mulhi),
      HLITE_NAMED(fma), HLITE_NAMED(sqrt), HLITE_NAMED(rsqrt), HLITE_NAMED(floor),
      HLITE_NAMED(ceil), HLITE_NAMED(round_nearest_even), HLITE_NAMED(round_nearest_afz),
      HLITE_NAMED(round_to_bf16), HLITE_NAMED(shift_left), HLITE_NAMED(shift_right_logical),
      HLITE_NAMED(shift_right_arithmetic), HLITE_NAMED(count_leading_zeros), HLITE_NAMED(popcnt),
      HLITE_NAMED(total_order_key), HLITE_NAMED(convert), HLITE_NAMED(extend),
      HLITE_NAMED(truncate), HLITE_NAMED(select), HLITE_NAMED(complex), HLITE_NAMED(real),
      HLITE_NAMED(imag), HLITE_NAMED(equal), HLITE_NAMED(not_equal), HLITE_NAMED(less),
      HLITE_NAMED(less_equal), HLITE_NAMED(is_finite), HLITE_NAMED(round_to_f16),
      {"dot_step", fma}, {"and", bit_and}, {"or", bit_or}, {"xor", bit_xor}, {"not", bit_not}};
  using enum Lane;
  static const std::unordered_map<std::string_view, Lane> lanes = {
      HLITE_NAMED(u8), HLITE_NAMED(u16), HLITE_NAMED(u32), HLITE_NAMED(u64), HLITE_NAMED(s8),
      HLITE_NAMED(s16), HLITE_NAMED(s32), HLITE_NAMED(s64), HLITE_NAMED(f32), HLITE_NAMED(f64),
      {"8", u8}, {"16", u16}, {"32", u32}, {"64", u64}, {"128", f64}, {"c64", f32}, {"c128", f64}};
  // clang-format on
#undef HLITE_NAMED
  const size_t first_dot = name.find('.'), last_dot = name.rfind('.');
  const std::string_view types = name.substr(first_dot + 1),
                         type = types.substr(0, types.find('.'));
  const auto operation = operations.find(name.substr(0, first_dot));
  const auto lane = lanes.find(type), result = lanes.find(name.substr(last_dot + 1));
  if (lane == lanes.end() || result == lanes.end()) return {};
  return {operation == operations.end() ? other : operation->second, lane->second, result->second,
          type.starts_with('c') || type == "128", true};
}

Meaning::Reach Meaning::reach() const {
  const int width = lane_width(lane);
  const auto vectors_if = [](bool holds) { return holds ? kVectors : kOneLane; };
  if (operation == other) return kNowhere;
  if (operation == convert) {
    if (width < 4 || lane_width(result) < 4) return kNowhere;
    if (lane == Lane::u64 || result == Lane::u64 || result == Lane::u32) return kNowhere;
    return vectors_if(lane != Lane::s64 && result != Lane::s64);
  }
  if (is_float(lane)) return operation == remainder ? kNowhere : kVectors;
  // In 32 bits, these would not come out as they do in fewer.
  const bool minds_width =
      operation == clamp || (operation >= count_leading_zeros && operation <= total_order_key);
  if (width < 4 && minds_width) return kNowhere;
  switch (operation) {
    case divide:
    case remainder:
    case count_leading_zeros:
    case popcnt:
      return kOneLane;
    case mulhi:
    case truncate:
      return vectors_if(width <= 4);
    default:
      return kVectors;
  }
}

Id compute(Graph& graph, const Meaning& meaning, int lanes, std::span<const Id> operands) {
  const Operation operation = meaning.operation;
  const Id a = operands[0], b = operands.size() > 1 ? operands[1] : kNone;
  const Id c = operands.size() > 2 ? operands[2] : kNone;
  if (operation >= convert && operation <= to_bf16) return conversion(graph, meaning, lanes, a);
  if (lane_width(meaning.lane) < 4) return on_narrow_integers(graph, meaning, lanes, a, b);
  Calculator calculator(graph, Kind::of(meaning.lane, lanes));
  if (is_float(meaning.lane)) return calculator.on_floats(operation, a, b, c);
  return calculator.on_integers(operation, a, b, c);
}

Id compute_in_lanes(Graph& graph, Operation operation, Kind kind, Id a, Id b) {
  return Calculator(graph, kind).on_integers(operation, a, b, kNone);
}

Id widened_bytes(Graph& graph, Kind kind, Id bytes, int parity) {
  return Calculator(graph, kind).widened(bytes, parity);
}

Id narrowed_to_bytes(Graph& graph, Kind kind, Id even, Id odd) {
  return Calculator(graph, kind).narrowed(even, odd);
}

}  // namespace hlite::native
