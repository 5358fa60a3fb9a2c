#include "native/graph.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

namespace hlite::native {
namespace {

uint64_t hash(const Node& node) {
  const auto pairs = std::bit_cast<std::array<uint64_t, 2>>(node.operands);
  const uint64_t rest = static_cast<uint64_t>(node.op) | node.kind.bytes << 8 | node.detail << 16 |
                        static_cast<uint64_t>(node.window) << 24;
  uint64_t mixed = 0;
  for (const uint64_t part : {pairs[0], pairs[1], static_cast<uint64_t>(node.number), rest}) {
    mixed = (mixed ^ part) * 0x9E3779B97F4A7C15;
    mixed ^= mixed >> 32;
  }
  return mixed;
}

// What an operation on general registers makes of constants, before it is cut to its width.
std::optional<uint64_t> evaluate(const Node& node, uint64_t a, uint64_t b) {
  switch (node.op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::bit_and:
      return a & b;
    case Op::bit_or:
      return a | b;
    case Op::bit_xor:
      return a ^ b;
    case Op::shift_left:
      return a << (b & 63);
    default:
      return std::nullopt;
  }
}

}  // namespace

Graph::Graph() : known_(256, kNone) { open_block(false); }

Id Graph::constant(Kind kind, uint64_t bits) {
  bits &= all_ones(kind.width());
  if (kind.is_general()) return add(with_number(make_node(Op::constant, {}), bits));
  const Kind stored{Lane::u64, static_cast<uint8_t>(kind.stored_bytes())};
  return add(with_number(make_node(Op::constant, stored), in_every_lane(bits, kind.width())));
}

Id Graph::table(Kind kind, const Table& words) {
  const auto [found, is_new] = table_numbers_.try_emplace(words, tables.size());
  if (is_new) tables.push_back(words);
  return add(with_number(make_node(Op::table, kind.as(Lane::u32)), found->second));
}

Id Graph::add(Node node, Id after) {
  auto& [a, b, c, d] = node.operands;
  if (node.is_commutative() && nodes[a].is_constant()) std::swap(a, b);
  if (const Id simpler = folded(node); simpler != kNone) return simpler;
  Id& entry = entry_of(node);
  if (entry != kNone && depth_of(entry) >= 0) return entry;
  if (node.is_constant()) return entry = create(node, 0);
  size_t depth = 0;
  for (const Id operand : {a, b, c, d, after}) {
    if (operand != kNone) depth = std::max<int>(depth, depth_of(operand));
  }
  while (depth + 1 < open_.size() && !blocks_[open_[depth + 1]].is_loop) ++depth;
  entry = create(node, open_[depth]);
  link({entry, entry}, open_[depth]);
  return entry;
}

Id Graph::insert(const Node& node, Id anchor) {
  Id& entry = entry_of(node);
  if (entry != kNone && depth_of(entry) >= 0) return entry;
  entry = create(node, block_of_[anchor]);
  next_[entry] = std::exchange(next_[anchor], entry);
  Id& last = blocks_[block_of_[anchor]].chain.last;
  if (last == anchor) last = entry;
  return entry;
}

Id Graph::append(const Node& node) {
  const Id id = create(node, open_.back());
  link({id, id}, open_.back());
  return id;
}

Id Graph::folded(const Node& node) {
  const Id a = node.operands[0], b = node.operands[1];
  if (node.op == Op::convert && node.kind.width() < 4 && node.from == Lane::u32) {
    const Node& words = nodes[a];  // Narrowing what was just widened gives it back.
    const bool was_narrow = words.op == Op::convert && words.kind.lane == Lane::u32 &&
                            nodes[words.operands[0]].kind == node.kind;
    return was_narrow ? words.operands[0] : kNone;
  }
  if (!node.kind.is_general() || node.op < Op::add || node.op > Op::shift_right) return kNone;
  const Node left = nodes[a],
             right = b == kNone ? Node{Op::constant, {}, {}, node.number} : nodes[b];
  if (right.op == Op::constant) {
    if (left.op == Op::constant) {
      const auto bits = evaluate(node, left.number, right.number);
      return bits ? constant(node.kind, *bits) : kNone;
    }
    const bool is_neutral = node.op == Op::multiply ? right.number == 1
                                                    : right.number == 0 && node.op != Op::bit_and &&
                                                          node.op != Op::multiply_high;
    return is_neutral ? a : kNone;
  }
  if (node.op != Op::bit_or) return kNone;
  const auto [up, down] = std::minmax(left, right, [](auto& x, auto& y) { return x.op < y.op; });
  const bool rotates =
      up.op == Op::shift_left && down.op == Op::shift_right && up.operands == down.operands &&
      up.operands[1] == kNone && up.kind == node.kind && down.kind == node.kind &&
      !is_signed(node.kind.lane) && up.number + down.number == 8 * node.kind.width();
  if (!rotates) return kNone;
  return add(with_number(make_node(Op::rotate_left, node.kind, up.operands[0]), up.number));
}

Test Graph::test(Condition condition, Lane lane, Id a, Id b) const {
  using enum Condition;
  constexpr Condition kMirrored[] = {equal, not_equal, greater, less_equal, greater_equal, less};
  if (nodes[a].is_constant()) return {kMirrored[static_cast<int>(condition)], lane, b, a};
  return {condition, lane, a, b};
}

Test Graph::test(Id truth) {
  const Node node = nodes[truth];
  const auto [a, b, c, d] = node.operands;
  if (node.op == Op::compare) return {node.condition(), node.from, a, b};
  if (node.op == Op::bit_xor && nodes[a].op == Op::compare && b == constant({}, 1)) {
    Test inverse = test(a);
    inverse.condition = opposite(inverse.condition);
    return inverse;
  }
  return {Condition::not_equal, Lane::u32, truth, constant({}, 0)};
}

Id Graph::phi(Kind kind) { return create(make_node(Op::phi, kind), open_.back()); }

void Graph::open_block(bool is_loop) {
  blocks_.push_back(
      {open_.empty() ? 0 : open_.back(), static_cast<int>(open_.size()), is_loop, true, {}});
  open_.push_back(blocks_.size() - 1);
}

Graph::Chain Graph::close_block() {
  Block& block = blocks_[open_.back()];
  open_.pop_back();
  block.is_open = false;
  return block.chain;
}

void Graph::add_loop(Chain block, const Test& again, Join join) {
  append(with_number(make_node(Op::loop, {}), joins.size()));
  link(block, open_.back());
  append(with_number(again.node(Op::end_loop), joins.size()));
  joins.push_back(std::move(join));
}

void Graph::add_branch(const Test& test, Chain first, Chain second, Join join) {
  append(with_number(test.node(Op::branch), joins.size()));
  link(first, open_.back());
  append(with_number(make_node(Op::otherwise, {}), joins.size()));
  link(second, open_.back());
  append(with_number(make_node(Op::end_branch, {}), joins.size()));
  joins.push_back(std::move(join));
}

std::vector<Id> Graph::in_order() const {
  std::vector<Id> order;
  order.reserve(nodes.size());
  for (Id id = blocks_[0].chain.first; id != kNone; id = next_[id]) order.push_back(id);
  return order;
}

Id Graph::create(const Node& node, int block) {
  nodes.push_back(node);
  tiles.push_back(tile);
  block_of_.push_back(block);
  next_.push_back(kNone);
  return nodes.size() - 1;
}

void Graph::link(Chain chain, int block) {
  if (chain.first == kNone) return;
  Chain& own = blocks_[block].chain;
  (own.last == kNone ? own.first : next_[own.last]) = chain.first;
  own.last = chain.last;
}

// A loop runs once at least, so what it computes is still at hand after it.
int Graph::depth_of(Id id) const {
  const Block* block = &blocks_[block_of_[id]];
  while (!block->is_open && block->is_loop) block = &blocks_[block->parent];
  return block->is_open ? block->depth : -1;
}

Id& Graph::entry_of(const Node& node) {
  const auto find = [&](const Node& wanted) -> Id& {
    for (uint64_t at = hash(wanted);; ++at) {
      Id& entry = known_[at & (known_.size() - 1)];
      if (entry == kNone || nodes[entry] == wanted) return entry;
    }
  };
  if (2 * known_count_ > known_.size()) {
    for (const Id id : std::exchange(known_, std::vector<Id>(4 * known_.size(), kNone))) {
      if (id != kNone) find(nodes[id]) = id;
    }
  }
  Id& entry = find(node);
  known_count_ += entry == kNone;
  return entry;
}

}  // namespace hlite::native
