#include "native/lowering.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <unordered_map>

#include "native/values.h"

namespace hlite::native {
namespace {

constexpr int64_t kVectorAlignment = 32;
constexpr int64_t kCyclesANanosecond = 3;

// How elements of a type are held: whole, or as two parts.
struct Layout {
  Lane lane;
  int parts;
  Element::Truth truth;
};

Layout layout_of(Type type) {
  const int parts = type == Type::c64 || type == Type::c128 ? 2 : 1, width = width_of(type) / parts;
  const bool has_floats = parts == 2 || type == Type::f32 || type == Type::f64;
  return {has_floats ? float_lane(width) : unsigned_lane(width), parts,
          type == Type::pred ? Element::kBit : Element::kUnknown};
}

class Lowering {
 public:
  Lowering(const Body& body, int vector_bytes, intptr_t run_steps, Lowered& lowered)
      : body_(body),
        statements_(body.code.statements),
        run_steps_(run_steps),
        graph_(lowered.graph),
        workspace_bytes_(lowered.workspace_bytes),
        packer_(graph_, vector_bytes, body.group_count),
        computer_(graph_, packer_) {}

  void lower() {
    const Element zero = packer_.constant(0);
    values_.reserve(body_.widths.size());
    for (const int width : body_.widths) values_.push_back({zero, width == 16 ? zero : Element()});
    for (const auto [value, width, low, high] : body_.code.constants) {
      values_[value].first = packer_.constant(low & all_ones(std::min<int>(width, 8)));
      if (width == 16) values_[value].second = packer_.constant(high);
    }
    count_votes();
    lower_block(0, body_.size());
  }

 private:
  using Variables = std::vector<int32_t>;  // Positions in the body's list of them.

  // An array of variables is held in vectors unless most of what it is given is computed singly.
  void count_votes() {
    votes_.resize(body_.code.variables.size());
    std::vector<int8_t> leanings(body_.widths.size());
    for (const Body::Statement& statement : statements_) {
      if (const auto* compute = std::get_if<plan::Compute>(&statement)) {
        std::fill_n(&leanings[compute->first_result], compute->count,
                    compute->count >= kFewestInVectors ? 1 : -1);
      } else if (const auto* assign = std::get_if<plan::Assign>(&statement)) {
        for (size_t at = 0; at < assign->targets.size(); ++at) {
          votes_[body_.variables[assign->targets[at]]] += leanings[assign->sources[at]];
        }
      }
    }
  }

  void lower_block(int64_t at, int64_t end) {
    while (at < end) {
      const int64_t here = at++;
      if (!body_.is_needed[here]) continue;
      at += std::visit([&](const auto& record) { return lower(record, here); }, statements_[here]);
    }
  }

  Values values_of(std::span<const int64_t> numbers) const {
    Values found(numbers.size());
    std::ranges::transform(numbers, found.begin(), [&](int64_t number) { return values_[number]; });
    return found;
  }

  // Each `lower` gives the number of statements in its blocks.

  int64_t lower(const plan::Assign& assign, int64_t) {
    const Values sources = values_of(assign.sources);
    for (size_t at = 0; at < sources.size(); ++at) values_[assign.targets[at]] = sources[at];
    return 0;
  }

  int64_t lower(const plan::Call& call, int64_t) {
    add_call({run_steps_,
              {{0, true}, {reinterpret_cast<intptr_t>(&call.steps), false}},
              true,
              kFullTank / 16});
    packer_.forget_memory();
    return 0;
  }

  void add_call(Call call) {
    graph_.append(with_number(make_node(Op::call, {}), graph_.calls.size()));
    graph_.calls.push_back(std::move(call));
  }

  int64_t lower(const plan::Compute& compute, int64_t at) {
    const Primitive& primitive = *body_.primitives[at];
    const auto [entry, is_new] = meanings_.try_emplace(&primitive);
    if (is_new) entry->second = Meaning::of(primitive.name);
    const Meaning& meaning = entry->second;
    std::array<Values, kMostOperands> storage;
    const std::span operands(storage.data(), primitive.arity);
    for (int operand = 0; operand < primitive.arity; ++operand) {
      operands[operand] =
          values_of(std::span(compute.operands).subspan(operand * compute.count, compute.count));
    }
    std::optional<Values> results =
        computer_.compute(meaning, operands, primitive.operand_widths[primitive.arity - 1]);
    if (!results) {
      const bool is_few = primitive.function && compute.count <= 2;
      results =
          is_few ? call_function(primitive, operands) : call_loop(primitive, meaning, operands);
    }
    std::ranges::copy(*results, &values_[compute.first_result]);
    return 0;
  }

  Values call_function(const Primitive& primitive, std::span<const Values> operands) {
    const Kind kind = Kind::of(float_lane(primitive.result_width));
    Values results;
    for (size_t at = 0; at < operands[0].size(); ++at) {
      Node node = with_number(make_node(Op::call_function, kind),
                              reinterpret_cast<intptr_t>(primitive.function));
      for (size_t operand = 0; operand < operands.size(); ++operand) {
        node.operands[operand] = packer_.pack(computer_.whole({&operands[operand][at], 1}), kind);
      }
      results.push_back({{graph_.add(node)}});
    }
    return results;
  }

  // The loop of a function of floats is given whole vectors, which it is quickest on.
  Values call_loop(const Primitive& primitive, const Meaning& meaning,
                   std::span<const Values> operands) {
    const int width = primitive.result_width;
    const bool is_real = meaning.is_known && !meaning.is_complex && is_float(meaning.lane) &&
                         meaning.result == meaning.lane && lane_width(meaning.lane) == width;
    const int lanes = packer_.vector_bytes() / std::min(width, 8);
    const int64_t count = operands[0].size(), padded = is_real ? round_up(count, lanes) : count;
    const int64_t results = reserve(padded * width);
    Call call{reinterpret_cast<intptr_t>(primitive.loop),
              {{results, true}},
              false,
              static_cast<int64_t>(kCyclesANanosecond * primitive.nanoseconds * padded) + 16};
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      const int operand_width = primitive.operand_widths[operand];
      const int64_t line = staging(operand, padded * operand_width);
      call.arguments.push_back({line, true});
      if (!is_real) {
        write({}, consecutive_offsets(line, count, operand_width), operands[operand], operand_width,
              kNoGroup);
        continue;
      }
      const Elements elements = computer_.whole(operands[operand]);
      const Kind kind = Kind::of(meaning.lane, lanes);
      packer_.split(count, width, true, [&](int64_t first, int some, int) {
        const Id vector = packer_.pack(std::span(elements).subspan(first, some), kind);
        packer_.store({}, line + first * width, vector, kind, kNoGroup);
      });
    }
    call.arguments.resize(1 + kMostOperands);
    call.arguments.push_back({padded, false});
    add_call(std::move(call));
    Layout layout{unsigned_lane(std::min(width, 8)), 1, Element::kUnknown};
    if (width == 16 || (meaning.is_complex && width > lane_width(meaning.lane))) {
      layout = layout_of(width == 16 ? Type::c128 : Type::c64);
    } else if (is_float(meaning.result) && lane_width(meaning.result) == width) {
      layout.lane = meaning.result;
    } else if (meaning.gives_pred()) {
      layout.truth = Element::kBit;
    }
    Values found = read({}, consecutive_offsets(results, padded, width), layout, kNoGroup);
    found.resize(count);
    return found;
  }

  int64_t reserve(int64_t bytes) {
    return std::exchange(workspace_bytes_, workspace_bytes_ + round_up(bytes, kVectorAlignment));
  }

  // Where an operand of a loop is lined up.
  int64_t staging(size_t operand, int64_t bytes) {
    auto& [offset, room] = staging_[operand];
    if (bytes > room) offset = reserve(room = std::max(bytes, 2 * room));
    return offset;
  }

  int64_t lower(const plan::Access& access, int64_t) {
    const Array& array = body_.arrays[access.array];
    Address address{base_of(array)};
    add_starts(access, address);
    std::vector<int64_t> offsets = access.offsets;
    if (array.home == Array::kSlot || array.home == Array::kLocal) {
      for (int64_t& offset : offsets) offset += array.offset;
    }
    if (access.is_write) {
      write(address, std::move(offsets), values_of(access.values), width_of(access.type),
            array.group);
      return 0;
    }
    const Values found = read(address, std::move(offsets), layout_of(access.type), array.group);
    for (size_t at = 0; at < found.size(); ++at) values_[access.values[at]] = found[at];
    return 0;
  }

  Id base_of(const Array& array) {
    const auto pointer = [&](Id base, int64_t offset) {
      return graph_.add(with_number(make_node(Op::load, {}, base), offset));
    };
    if (array.home == Array::kLocal) return kNone;
    if (array.home == Array::kConstant) return graph_.constant({}, array.offset);
    if (array.home == Array::kShifted) return pointer(kNone, array.offset);
    return pointer(pointer(kNone, offsetof(WorkspaceHeader, slots)),
                   array.slot * sizeof(std::byte*));
  }

  void add_starts(const plan::Access& access, Address& address) {
    const Lane lane = access.has_wide_starts ? Lane::s64 : Lane::s32;
    const int width = lane_width(lane);
    for (const auto [value, limit, stride] : access.starts) {
      const Id start = packer_.general(computer_.whole({&values_[value], 1})[0], width);
      Node clamp = with_number(make_node(Op::clamp_index, {}, start),
                               std::min<int64_t>(limit, sign_bit(width) - 1));
      clamp.from = lane;
      const Id index = graph_.add(clamp);
      if (access.starts.size() == 1 && stride > 0 && stride <= 8 &&
          std::has_single_bit(uint64_t(stride))) {
        address = {address.base, index, static_cast<uint8_t>(std::countr_zero(uint64_t(stride)))};
        return;
      }
      const Id factors[] = {index, graph_.constant({}, stride)};
      const Id moved = compute(graph_, {Operation::multiply, Lane::u64, Lane::u64}, 1, factors);
      address.index =
          address.index == kNone ? moved : graph_.add(make_node(Op::add, {}, address.index, moved));
    }
  }

  static void split_offsets(std::vector<int64_t>& offsets, int part_width) {
    for (const int64_t offset : std::exchange(offsets, {})) {
      offsets.insert(offsets.end(), {offset, offset + part_width});
    }
  }

  Values read(Address address, std::vector<int64_t> offsets, Layout layout, int group) {
    if (layout.parts == 2) split_offsets(offsets, lane_width(layout.lane));
    const Elements elements =
        packer_.read(address, std::move(offsets), layout.lane, layout.truth, group);
    if (layout.parts == 1) return joined(elements);
    Values values;
    for (size_t at = 0; at < elements.size(); at += 2)
      values.push_back({elements[at], elements[at + 1]});
    return values;
  }

  void write(Address address, std::vector<int64_t> offsets, const Values& values, int width,
             int group) {
    if (!values[0].is_split())
      return packer_.write(address, offsets, computer_.whole(values), width, group);
    const Elements firsts = computer_.part(values, 0), seconds = computer_.part(values, 1);
    Elements elements;
    for (size_t at = 0; at < values.size(); ++at)
      elements.insert(elements.end(), {firsts[at], seconds[at]});
    split_offsets(offsets, width / 2);
    packer_.write(address, offsets, elements, width / 2, group);
  }

  Variables assigned_in(int64_t first, int64_t length) const {
    Variables found;
    for (const Body::Statement& statement : std::span(statements_).subspan(first, length)) {
      const auto* assign = std::get_if<plan::Assign>(&statement);
      for (const int64_t target :
           assign ? std::span(assign->targets) : std::span<const int64_t>()) {
        if (found.empty() || found.back() != body_.variables[target])
          found.push_back(body_.variables[target]);
      }
    }
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  // One of the registers in which variables pass a Join.
  struct Carrier {
    std::span<Value> values;
    int parts, part;
    Kind kind;
    Element::Truth truth;
    int tile;
  };

  std::vector<Carrier> carriers_of(const Variables& variables) {
    std::vector<Carrier> carriers;
    for (const int32_t position : variables) {
      const auto [type, first, total] = body_.code.variables[position];
      Layout layout = layout_of(type);
      const bool in_vectors = total >= kFewestInVectors && votes_[position] >= 0;
      if (in_vectors && type == Type::pred) layout = {Lane::u32, 1, Element::kMask};
      const int width = lane_width(layout.lane);
      packer_.split(total, width, in_vectors, [&, first = first](int64_t at, int count, int lanes) {
        Kind kind = Kind::of(layout.lane, lanes);
        if (layout.truth == Element::kMask) kind.bytes = lanes * width;
        for (int part = 0; part < layout.parts; ++part) {
          carriers.push_back({std::span(values_).subspan(first + at, count), layout.parts, part,
                              kind, layout.truth, graph_.tile});
        }
      });
    }
    return carriers;
  }

  std::vector<Id> pack(const std::vector<Carrier>& carriers) {
    std::vector<Id> nodes;
    for (const auto& [values, parts, part, kind, truth, tile] : carriers) {
      graph_.tile = tile;
      const Elements elements = parts == 2 ? computer_.part(values, part) : computer_.whole(values);
      nodes.push_back(truth == Element::kMask ? packer_.pack_mask(elements, kind)
                                              : packer_.pack(elements, kind));
    }
    graph_.tile = Graph::kNoTile;
    return nodes;
  }

  void unpack(const std::vector<Carrier>& carriers, const std::vector<Id>& nodes) {
    for (auto node = nodes.begin();
         const auto& [values, parts, part, kind, truth, tile] : carriers) {
      Elements elements;
      Packer::unpack(*node++, kind, values.size(), truth, elements);
      for (size_t at = 0; at < values.size(); ++at) {
        values[at] = part == 0 ? Value{elements[at]} : Value{values[at].first, elements[at]};
      }
    }
  }

  int64_t lower(const plan::Iterate& loop, int64_t at) {
    const std::vector<Carrier> carriers = carriers_of(assigned_in(at + 1, loop.length));
    Join join;
    join.sources[0] = pack(carriers);
    graph_.open_block(true);
    for (const Carrier& carrier : carriers) join.phis.push_back(graph_.phi(carrier.kind));
    unpack(carriers, join.phis);
    lower_block(at + 1, at + 1 + loop.length);
    const Test again = packer_.test(values_[loop.again].first);
    join.sources[1] = pack(carriers);
    unpack(carriers, join.sources[1]);
    graph_.add_loop(graph_.close_block(), again, std::move(join));
    return loop.length;
  }

  int64_t lower(const plan::Choose& choice, int64_t at) {
    std::vector<int64_t> bounds = {at + 1};
    for (const int64_t length : choice.lengths) bounds.push_back(bounds.back() + length);
    choose(values_[choice.selector].first, body_.widths[choice.selector], bounds, 0);
    return bounds.back() - bounds.front();
  }

  // By halving the blocks between `bounds`, the first of which has the given number.
  void choose(Element selector, int width, std::span<const int64_t> bounds, int64_t number) {
    if (bounds.size() == 2) return lower_block(bounds[0], bounds[1]);
    const size_t middle = bounds.size() / 2;
    Test is_later =
        width == 1 && number + middle == 1
            ? packer_.test(selector)
            : graph_.test(Condition::greater_equal, Lane::u32, packer_.general(selector, width),
                          graph_.constant({}, number + middle));
    const std::vector<Carrier> carriers =
        carriers_of(assigned_in(bounds.front(), bounds.back() - bounds.front()));
    Values before;
    for (const Carrier& carrier : carriers)
      before.insert(before.end(), carrier.values.begin(), carrier.values.end());
    const bool later_comes_first = bounds[middle] < bounds.back();
    if (!later_comes_first) is_later.condition = opposite(is_later.condition);
    Join join;
    std::array<Graph::Chain, 2> chains;
    for (const int way : {0, 1}) {
      for (auto old = before.begin(); const Carrier& carrier : carriers) {
        for (Value& value : carrier.values) value = *old++;
      }
      graph_.open_block(false);
      if ((way == 0) == later_comes_first) {
        choose(selector, width, bounds.subspan(middle), number + middle);
      } else {
        choose(selector, width, bounds.first(middle + 1), number);
      }
      join.sources[way] = pack(carriers);
      chains[way] = graph_.close_block();
    }
    for (const Carrier& carrier : carriers) join.phis.push_back(graph_.phi(carrier.kind));
    unpack(carriers, join.phis);
    graph_.add_branch(is_later, chains[0], chains[1], std::move(join));
  }

  const Body& body_;
  const std::vector<Body::Statement>& statements_;
  const intptr_t run_steps_;
  Graph& graph_;
  int64_t& workspace_bytes_;
  Packer packer_;
  Computer computer_;
  Values values_;  // A variable's is what it holds now.
  std::vector<int64_t> votes_;
  std::unordered_map<const Primitive*, Meaning> meanings_;
  std::array<std::pair<int64_t, int64_t>, kMostOperands> staging_ = {};
};

}  // namespace

Lowered lower(const Body& body, int vector_bytes, int (*run_steps)(std::byte*, const Block*)) {
  Lowered lowered{{}, body.workspace_bytes};
  Lowering(body, vector_bytes, reinterpret_cast<intptr_t>(run_steps), lowered).lower();
  return lowered;
}

}  // namespace hlite::native
