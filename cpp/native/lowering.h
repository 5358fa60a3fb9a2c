// From the statements of a body to nodes.
#pragma once

#include <cstdint>

#include "native/body.h"
#include "native/graph.h"

namespace hlite::native {

struct Lowered {
  Graph graph;
  int64_t workspace_bytes;  // The body's, and room for what its loops take and give.
};

// For a Call statement, the code calls `run_steps` with the workspace and the statement's Block.
Lowered lower(const Body& body, int vector_bytes, int (*run_steps)(std::byte*, const Block*));

}  // namespace hlite::native
