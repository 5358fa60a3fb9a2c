// Moves that happen all at once, as instructions that happen in turn.
#pragma once

#include <vector>

#include "native/graph.h"
#include "native/target.h"

namespace hlite::native {

struct Move {
  Location to, from;
  Id value;  // For its kind.
};

// No two moves have one destination. `spare` is room in the workspace for any value.
void add_moves(std::vector<Move> moves, const Graph& graph, const Target& target, Location spare,
               std::vector<Instruction>& instructions);

}  // namespace hlite::native
