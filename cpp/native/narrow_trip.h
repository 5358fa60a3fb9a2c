// A trip of a generated loop whose values are all bytes or 16-bit integers, in their own lanes.
#pragma once

#include <span>

#include "native/map.h"
#include "native/packer.h"

namespace hlite::native {

// Whether it is such a loop, its arrays are dense and of one width, and it shifts by constants.
bool suits_narrow_lanes(const Recipe& recipe);

// Takes as many elements as a vector has bytes, from each array's address on.
void add_narrow_trip(const Recipe& recipe, std::span<const Address> addresses, Graph& graph,
                     Packer& packer);

}  // namespace hlite::native
