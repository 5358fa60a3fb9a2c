// The loops of a strip program, as steps of a recipe for generated code.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "native/map.h"
#include "runtime/view.h"

namespace hlite {

bool is_cheap_loop(const std::string& loop);

// Each adds to a recipe that has all its inputs, and gives the number of the result.
int apply_primitive(native::Recipe& recipe, const std::string& primitive, std::vector<int> operands,
                    int width);
int apply_loop(native::Recipe& recipe, const std::string& loop, const std::vector<int>& operands,
               int width);

// Those of a scalar of at most 8 bytes that is known at load.
std::optional<uint64_t> constant_bits(const View& view);

}  // namespace hlite
