// Orders the work on long arrays so that its values stay in registers.
#pragma once

#include <vector>

#include "native/graph.h"

namespace hlite::native {

// A statement on a long array comes as tiles of a few vectors. Each tile is put off until something
// needs it, so that one tile passes through many statements before the next is begun.
std::vector<Id> order_by_tiles(const Graph& graph, const std::vector<Id>& order);

}  // namespace hlite::native
