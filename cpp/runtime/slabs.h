// Memory for the many arrays of a model, which are made together and read in every call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace hlite {

// Uninitialised, and aligned to 64. Blocks that are too small for huge pages of their own share
// larger ones with those that this thread asks for next, which makes them faster to stream.
std::shared_ptr<std::byte> slab_memory(int64_t bytes);

}  // namespace hlite
