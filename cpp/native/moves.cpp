#include "native/moves.h"

#include <unordered_map>
#include <utility>

namespace hlite::native {

void add_moves(std::vector<Move> moves, const Graph& graph, const Target& target, Location spare,
               std::vector<Instruction>& instructions) {
  std::erase_if(moves, [](const Move& move) { return move.to == move.from; });
  const auto scratch_for = [&](Id value) {
    return Location{Location::kRegister, target.banks[graph[value].kind.bank()].scratch};
  };
  const auto add = [&](Location to, Location from, Id value) {
    if (!to.is_register() && !from.is_register()) {
      instructions.push_back({Instruction::kMove, value, 0, 0, scratch_for(value), {from}});
      from = scratch_for(value);
    }
    instructions.push_back({Instruction::kMove, value, 0, 0, to, {from}});
  };
  const auto key = [&](Location place, Id value) {
    return (place.number * 8 + place.where) * 2 + graph[value].kind.bank();
  };

  std::unordered_map<int64_t, int> writers;
  for (int at = 0; const Move& move : moves) writers[key(move.to, move.value)] = at++;
  // For each move: the one that overwrites its source, and how many still read its destination.
  std::vector<int> blocked(moves.size(), -1), readers(moves.size());
  for (int at = 0; const Move& move : moves) {
    if (const auto found = writers.find(key(move.from, move.value)); found != writers.end()) {
      ++readers[blocked[at] = found->second];
    }
    ++at;
  }
  constexpr int kDone = -1;
  const auto add_chain = [&](int at) {
    while (at >= 0 && readers[at] == 0) {
      add(moves[at].to, moves[at].from, moves[at].value);
      readers[at] = kDone;
      if ((at = blocked[at]) >= 0) --readers[at];
    }
  };
  for (int at = 0; at < std::ssize(moves); ++at) add_chain(at);
  for (int first = 0; first < std::ssize(moves); ++first) {
    if (readers[first] == kDone) continue;
    // Only cycles are left. Putting one source aside makes a chain of one.
    bool is_in_registers = moves[first].to.is_register();
    for (int at = blocked[first]; at != first; at = blocked[at])
      is_in_registers &= moves[at].to.is_register();
    const Location aside = is_in_registers ? scratch_for(moves[first].value) : spare;
    add(aside, std::exchange(moves[first].from, aside), moves[first].value);
    const int freed = std::exchange(blocked[first], -1);
    --readers[freed];
    add_chain(freed);
  }
}

}  // namespace hlite::native
