// Gives the values of a graph their registers, in one scan over its nodes.
#pragma once

#include <cstdint>
#include <vector>

#include "native/graph.h"
#include "native/target.h"

namespace hlite::native {

// When registers run out, the value whose next use is furthest off gives its own up. A value that
// is ever missed is stored once, where it is set, in a slot past `workspace_bytes`.
//
// `poll` is the position in the graph's calls of the one to make when fuel runs out. If it is
// negative, loops burn none.
Allocation allocate(const Graph& graph, const std::vector<Id>& order, const Target& target,
                    int64_t workspace_bytes, int64_t poll);

}  // namespace hlite::native
