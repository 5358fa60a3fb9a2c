#include "native/pruning.h"

#include <algorithm>
#include <utility>

namespace hlite::native {
namespace {

// Of values that are the same whether they are read with a sign or without, in 32 bits or in 64.
struct Range {
  int64_t least = 0, most = -1;

  bool is_known() const { return least >= 0 && least <= most && most <= INT32_MAX; }
};

class Ranges {
 public:
  explicit Ranges(const Graph& graph) : graph_(graph), ranges_(graph.nodes.size()) {}

  // A counter that goes up by one from a constant, while it is short of another.
  void note_counter(const Node& end) {
    const auto [next, bound, c, d] = end.operands;
    const Node& step = graph_[next];
    const bool stops =
        end.condition() == Condition::not_equal || end.condition() == Condition::less;
    if (!stops || step.op != Op::add || of(step.operands[1]).most != 1 ||
        !is_constant(step.operands[1]))
      return;
    const Join& join = graph_.joins[end.number];
    const size_t at = std::ranges::find(join.phis, step.operands[0]) - join.phis.begin();
    if (at == join.phis.size() || join.sources[1][at] != next) return;
    const Id first = join.sources[0][at];
    if (!is_constant(first) || !is_constant(bound)) return;
    ranges_[join.phis[at]] = {graph_[first].number, std::max<int64_t>(graph_[bound].number, 0) - 1};
  }

  void note(Id id) {
    const Node& node = graph_[id];
    if (!node.kind.is_general() || node.operands[0] == kNone) return;
    const Range a = of(node.operands[0]),
                b = node.operands[1] == kNone ? Range() : of(node.operands[1]);
    if (node.op == Op::clamp_index) {
      ranges_[id] = is_inside(node) ? a : Range{0, node.number};
    } else if (node.op == Op::bit_and && b.is_known()) {
      ranges_[id] = {0, b.most};
    } else if (node.op == Op::convert && a.is_known() && lane_width(node.from) >= 4 &&
               !is_float(node.from)) {
      ranges_[id] = a;
    } else if (node.op == Op::add && a.is_known() && is_constant(node.operands[1])) {
      const int64_t bits = graph_[node.operands[1]].number;
      const int32_t step = bits;
      if (node.kind.width() == 4 || step == bits) ranges_[id] = {a.least + step, a.most + step};
    } else if (node.op == Op::subtract && a.is_known() && b.is_known()) {
      ranges_[id] = {a.least - b.most, a.most - b.least};
    }
  }

  bool is_inside(const Node& clamp) const {
    const Range index = of(clamp.operands[0]);
    return index.is_known() && index.most <= clamp.number;
  }

 private:
  bool is_constant(Id id) const { return graph_[id].op == Op::constant; }

  Range of(Id id) const {
    const Range range = is_constant(id) ? Range{graph_[id].number, graph_[id].number} : ranges_[id];
    return range.is_known() ? range : Range{INT32_MAX, -1};
  }

  const Graph& graph_;
  std::vector<Range> ranges_;
};

void bypass_clamps(Graph& graph, const std::vector<Id>& order) {
  Ranges ranges(graph);
  for (const Id id : order) {
    if (graph[id].op == Op::end_loop) ranges.note_counter(graph[id]);
  }
  for (const Id id : order) {
    for (Id& operand : graph.nodes[id].operands) {
      if (operand != kNone && graph[operand].op == Op::clamp_index &&
          ranges.is_inside(graph[operand])) {
        operand = graph[operand].operands[0];
      }
    }
    ranges.note(id);
  }
}

}  // namespace

std::vector<Id> prune(Graph& graph) {
  std::vector<Id> order = graph.in_order();
  bypass_clamps(graph, order);
  // A phi's sources stand in for its operands while this looks for what is needed.
  std::vector<std::array<Id, 2>> sources(graph.nodes.size(), {kNone, kNone});
  for (const Join& join : graph.joins) {
    for (size_t at = 0; at < join.phis.size(); ++at) {
      sources[join.phis[at]] = {join.sources[0][at], join.sources[1][at]};
    }
  }
  std::vector<uint8_t> is_needed(graph.nodes.size());
  std::vector<Id> pending;
  const auto need = [&](Id id) {
    if (id != kNone && !std::exchange(is_needed[id], true)) pending.push_back(id);
  };
  for (const Id id : order) {
    if (graph[id].has_effect()) need(id);
  }
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    std::ranges::for_each(graph[id].operands, need);
    std::ranges::for_each(sources[id], need);
  }
  const auto is_idle = [&](Id id) { return !is_needed[id]; };
  for (Join& join : graph.joins) {
    std::erase_if(join.phis, is_idle);
    for (const int way : {0, 1}) {
      join.sources[way].clear();
      for (const Id phi : join.phis) join.sources[way].push_back(sources[phi][way]);
    }
  }
  std::erase_if(order, is_idle);
  return order;
}

}  // namespace hlite::native
