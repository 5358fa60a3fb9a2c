#include "native/values.h"

#include <algorithm>

namespace hlite::native {
namespace {

using enum Operation;

// From this many elements on, a loop is faster than computing them one by one.
constexpr size_t kFewestForLoop = 16;

bool all_preds(std::span<const Element> elements) {
  return std::ranges::count(elements, Element::kUnknown, &Element::truth) == 0;
}

}  // namespace

Values joined(const Elements& firsts, const Elements& seconds) {
  Values values(firsts.size());
  for (size_t at = 0; at < firsts.size(); ++at) values[at].first = firsts[at];
  for (size_t at = 0; at < seconds.size(); ++at) values[at].second = seconds[at];
  return values;
}

Elements Computer::whole(std::span<const Value> values) {
  Elements elements;
  elements.reserve(values.size());
  for (const Value& value : values)
    elements.push_back(value.is_split() ? united(value) : value.first);
  return elements;
}

Element Computer::united(const Value& value) {
  const Node raised = make_node(Op::shift_left, {}, packer_.general(value.second, 4));
  const Id high = graph_.add(with_number(raised, 32));
  return {graph_.add(make_node(Op::bit_or, {}, packer_.general(value.first, 4), high))};
}

Elements Computer::part(std::span<const Value> values, int which) {
  Elements elements(values.size());
  std::ranges::transform(values, elements.begin(), [&](const Value& value) -> Element {
    if (value.is_split()) return which ? value.second : value.first;
    if (packer_.is_constant(value.first)) {
      return packer_.constant(
          static_cast<uint32_t>(graph_[value.first.source].number >> 32 * which));
    }
    return {packer_.pack({&value.first, 1}, Kind::of(Lane::f64)), which};
  });
  return elements;
}

std::optional<Values> Computer::compute(const Meaning& meaning, std::span<const Values> operands,
                                        int width) {
  if (meaning.operation == other) return std::nullopt;
  const size_t count = operands[0].size();
  if (meaning.operation == Operation::select) {
    const Elements preds = whole(operands[0]);
    if (!operands[1][0].is_split() && !operands[2][0].is_split()) {
      return joined(select(preds, whole(operands[1]), whole(operands[2]), width));
    }
    const auto half = [&](int which) {
      return select(preds, part(operands[1], which), part(operands[2], which), width / 2);
    };
    return joined(half(0), half(1));
  }
  if (meaning.is_complex) return on_complex(meaning, operands);
  std::array<Elements, 3> storage;
  const std::span elements(storage.data(), operands.size());
  std::ranges::transform(operands, elements.begin(), [&](const Values& x) { return whole(x); });
  if (meaning.operation == complex) return joined(elements[0], elements[1]);
  if (const auto masks = width == 1 ? on_masks(meaning, elements) : std::nullopt)
    return joined(*masks);
  if (meaning.operation == truncate && width == 8 && lane_width(meaning.result) == 4) {
    return joined(low_words(elements[0]));
  }
  const Meaning::Reach reach = meaning.reach();
  const auto is_packed = [&](Element x) { return x.is_in_window || packer_.is_in_vector(x); };
  const bool suits_loop = count >= kFewestForLoop && std::ranges::all_of(elements[0], is_packed);
  if (reach == Meaning::kNowhere || (reach == Meaning::kOneLane && suits_loop)) return std::nullopt;
  return joined(apply(meaning, elements));
}

Elements Computer::apply(const Meaning& meaning, std::span<const Elements> operands) {
  const int64_t total = operands[0].size();
  const int width = std::max({lane_width(meaning.lane), lane_width(meaning.result), 4});
  const bool in_vectors = total >= kFewestInVectors && meaning.reach() == Meaning::kVectors;
  const bool is_logic = meaning.operation >= bit_and && meaning.operation <= bit_xor;
  Elements results;
  results.reserve(total);
  const auto apply_to_some = [&](int64_t first, int count, int lanes) {
    std::array<Id, 3> ids;
    bool are_preds = is_logic && meaning.lane == Lane::u8;
    for (size_t at = 0; at < operands.size(); ++at) {
      const auto some = std::span(operands[at]).subspan(first, count);
      ids[at] = packer_.pack(some, Kind::of(meaning.lane, lanes));
      are_preds = are_preds && all_preds(some);
    }
    const Id result = native::compute(graph_, meaning, lanes, {ids.data(), operands.size()});
    auto truth = are_preds || meaning.gives_pred() ? Element::kBit : Element::kUnknown;
    if (meaning.gives_pred() && !graph_[result].kind.is_general()) truth = Element::Truth(width);
    packer_.unpack(result, Kind::of(meaning.result, lanes), count, truth, results);
  };
  // The steps of a dot product are one long chain for each vector, and need more to overlap with.
  packer_.split(total, width, in_vectors, apply_to_some,
                Packer::kTileVectors * (meaning.operation == fma ? 2 : 1));
  return results;
}

Elements Computer::apply(Operation operation, Lane lane, Elements a, Elements b) {
  const Elements operands[] = {std::move(a), std::move(b)};
  return apply({operation, lane, lane}, {operands, operands[1].empty() ? 1u : 2u});
}

std::optional<Values> Computer::on_complex(const Meaning& meaning,
                                           std::span<const Values> operands) {
  const Operation operation = meaning.operation;
  const auto of = [&](size_t operand, int which) {
    return operand < operands.size() ? part(operands[operand], which) : Elements();
  };
  const auto product = [&](int left, int right) {
    return apply(multiply, meaning.lane, of(0, left), of(1, right));
  };
  switch (operation) {
    case real:
    case imag:
      return joined(of(0, operation == imag));
    case add:
    case subtract:
    case negate:
      return joined(apply(operation, meaning.lane, of(0, 0), of(1, 0)),
                    apply(operation, meaning.lane, of(0, 1), of(1, 1)));
    case multiply:
      return joined(apply(subtract, meaning.lane, product(0, 0), product(1, 1)),
                    apply(add, meaning.lane, product(0, 1), product(1, 0)));
    default:
      return std::nullopt;
  }
}

int Computer::mask_width(std::span<const Elements> operands) const {
  int width = 0;
  for (const Elements& operand : operands) {
    for (const Element& element : operand) {
      if (element.truth == Element::kUnknown) return 0;
      if (element.is_mask()) {
        width = width ? width : element.truth;
      } else if (operand.size() < kFewestInVectors && !packer_.is_constant(element)) {
        return 0;
      }
    }
  }
  return width;
}

// Logic on preds that are masks already, and their conversion to integers.
std::optional<Elements> Computer::on_masks(const Meaning& meaning,
                                           std::span<const Elements> operands) {
  const Operation operation = meaning.operation;
  const int64_t total = operands[0].size();
  const bool widens = operation == extend && lane_width(meaning.result) >= 4;
  const bool is_logic = operation == bit_and || operation == bit_or || operation == bit_xor ||
                        operation == equal || operation == not_equal;
  int width = widens || is_logic ? mask_width(operands) : 0;
  if (width == 0) return std::nullopt;
  if (widens) width = lane_width(meaning.result);
  Elements results;
  packer_.split(total, width, total >= kFewestInVectors, [&](int64_t first, int count, int lanes) {
    const Kind kind = Kind::vector(unsigned_lane(width), lanes);
    const auto mask = [&](int at) {
      return packer_.pack_mask(std::span(operands[at]).subspan(first, count), kind);
    };
    const Op op = widens || operation == bit_and ? Op::bit_and
                  : operation == bit_or          ? Op::bit_or
                                                 : Op::bit_xor;
    Id result =
        graph_.add(make_node(op, kind, mask(0), widens ? graph_.constant(kind, 1) : mask(1)));
    if (operation == equal)
      result = graph_.add(make_node(op, kind, result, graph_.constant(kind, -1)));
    packer_.unpack(result, kind, count, widens ? Element::kUnknown : Element::Truth(width),
                   results);
  });
  return results;
}

Elements Computer::select(const Elements& preds, const Elements& a, const Elements& b, int width) {
  const int64_t total = preds.size();
  const int masks = width == 1 ? mask_width(std::array{a, b}) : 0;
  const int lane = masks ? masks : std::max(width, 4);
  Elements results;
  results.reserve(total);
  const auto select_some = [&](int64_t first, int count, int lanes) {
    const auto of = [&](const Elements& all) { return std::span(all).subspan(first, count); };
    const Element x = a[first], y = b[first];
    const bool is_float = width >= 4 && (packer_.is_float(x) || packer_.is_float(y));
    const bool is_free = width >= 4 && packer_.is_constant(x) && packer_.is_constant(y);
    Kind kind = Kind::vector(is_float ? float_lane(lane) : unsigned_lane(lane), lanes);
    Node node;
    if (lanes == 1 && !masks && !is_float && !(is_free && preds[first].is_mask())) {
      kind.bytes = 0;
      node = packer_.test(preds[first])
                 .node(Op::select, kind, packer_.general(x, width), packer_.general(y, width));
    } else {
      const auto packed = [&](const Elements& all) {
        return masks ? packer_.pack_mask(of(all), kind) : packer_.pack(of(all), kind);
      };
      node = make_node(Op::blend, kind, packer_.pack_mask(of(preds), kind), packed(a), packed(b));
    }
    const bool are_bits = !masks && width == 1 && all_preds(of(a)) && all_preds(of(b));
    packer_.unpack(graph_.add(node), kind, count, are_bits ? Element::kBit : Element::Truth(masks),
                   results);
  };
  packer_.split(total, lane, total >= kFewestInVectors, select_some);
  return results;
}

Elements Computer::low_words(const Elements& elements) {
  const int64_t total = elements.size();
  Elements results;
  packer_.split(total, 8, total >= kFewestInVectors, [&](int64_t first, int count, int lanes) {
    const Kind kind = Kind::of(Lane::u64, lanes);
    Id node = packer_.pack(std::span(elements).subspan(first, count), kind);
    if (lanes == 1) node = native::compute(graph_, {truncate, Lane::u64, Lane::u32}, 1, {&node, 1});
    packer_.unpack(node, {Lane::u64, 0}, count, Element::kUnknown, results);  // No word repeats.
  });
  return results;
}

}  // namespace hlite::native
