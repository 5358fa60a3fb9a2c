// Takes out of a finished graph what it can do without.
#pragma once

#include <vector>

#include "native/graph.h"

namespace hlite::native {

// Drops the clamps of indices that a loop's counter keeps in range, and then every node and phi
// that nothing needs. Gives the other nodes in order.
std::vector<Id> prune(Graph& graph);

}  // namespace hlite::native
