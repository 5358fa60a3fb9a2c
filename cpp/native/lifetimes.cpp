#include "native/lifetimes.h"

#include <algorithm>
#include <utility>

namespace hlite::native {
namespace {

constexpr int64_t kFunctionFuel = 32;

void find_uses(const Graph& graph, const std::vector<Id>& order, const Target& target,
               Lifetimes& times) {
  std::vector<Lifetimes::Extent*> loops;
  int position = 0;
  const auto use = [&](Id value) {
    Lifetimes::Life& life = times.lives[value];
    const int latest = std::max(life.start + 1, life.end);
    for (auto loop = loops.rbegin(); loop != loops.rend() && (*loop)->begin >= latest; ++loop) {
      (*loop)->invariants.push_back(value);
    }
    if (std::exchange(life.end, position) != position) times.uses.push_back({value, 0});
  };
  const auto pass = [&](const Node& node, int way) {
    for (const Id source : graph.joins[node.number].sources[way]) {
      if (!graph[source].is_constant()) use(source);
    }
  };
  const auto start_phis = [&](const Node& node) {
    for (const Id phi : graph.joins[node.number].phis) times.lives[phi].start = position;
  };
  for (const Id id : order) {
    const Node& node = graph[id];
    const int in_memory = target.memory_operand(node);
    for (int at = 0; const Id operand : node.operands) {
      if (operand != kNone && !is_immediate(graph, target, node, at)) {
        use(operand);
        times.lives[operand].needs_register |= at != in_memory;
      }
      ++at;
    }
    if (node.op == Op::loop || node.op == Op::branch) times.extents[node.number].begin = position;
    if (node.op == Op::end_loop || node.op == Op::end_branch) {
      times.extents[node.number].end = position;
      pass(node, 1);
    }
    if (node.op == Op::loop || node.op == Op::otherwise) {
      pass(node, 0);
      start_phis(node);
    }
    if (node.op == Op::loop) loops.push_back(&times.extents[node.number]);
    if (node.op == Op::end_loop) {
      loops.pop_back();
      std::ranges::for_each(times.extents[node.number].invariants, use);
    }
    times.lives[id].start = position++;
    times.first_uses.push_back(times.uses.size());
    times.calls_before.push_back(times.calls_before.back() + node.is_call());
  }
}

void measure_loops(const Graph& graph, const std::vector<Id>& order, Lifetimes& times) {
  std::vector<std::array<int, 2>> living(order.size() + 1);  // Just after each position.
  for (Id id = 0; const Lifetimes::Life& life : times.lives) {
    if (life.start >= 0 && life.end > life.start) {
      ++living[life.start][graph[id].kind.bank()];
      --living[life.end][graph[id].kind.bank()];
    }
    ++id;
  }
  std::vector<int64_t> fuel_before = {0};
  for (size_t position = 0; position < order.size(); ++position) {
    for (const int bank : {0, 1}) living[position + 1][bank] += living[position][bank];
    const Node& node = graph[order[position]];
    const int64_t fuel = node.op == Op::call            ? graph.calls[node.number].fuel
                         : node.op == Op::call_function ? kFunctionFuel
                                                        : 1;
    fuel_before.push_back(fuel_before.back() + fuel);
    if (node.op != Op::end_loop) continue;
    Lifetimes::Extent& loop = times.extents[node.number];
    loop.fuel = std::min(fuel_before.back() - fuel_before[loop.begin], kFullTank);
    std::array<int, 2> outer = living[loop.begin];
    for (const Id phi : graph.joins[node.number].phis) --outer[graph[phi].kind.bank()];
    for (int at = loop.begin; at < loop.end; ++at) {
      for (const int bank : {0, 1}) {
        loop.pressure[bank] = std::max(loop.pressure[bank], living[at][bank] - outer[bank]);
      }
    }
  }
}

}  // namespace

bool is_immediate(const Graph& graph, const Target& target, const Node& node, int operand) {
  if (operand != 1) return false;
  const Node& value = graph[node.operands[operand]];
  return value.op == Op::constant && value.kind.is_general() &&
         target.is_immediate(node, value.number);
}

Lifetimes::Lifetimes(const Graph& graph, const std::vector<Id>& order, const Target& target)
    : lives(graph.nodes.size()), extents(graph.joins.size()), first_uses{0}, calls_before{0} {
  find_uses(graph, order, target, *this);
  for (int position = std::ssize(order) - 1; position >= 0; --position) {
    for (int at = first_uses[position]; at < first_uses[position + 1]; ++at) {
      uses[at].next = std::exchange(lives[uses[at].value].first_use, position);
    }
  }
  measure_loops(graph, order, *this);
}

}  // namespace hlite::native
