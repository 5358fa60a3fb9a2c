// Runs a plan on a C caller's buffers.
#pragma once

#include <span>

#include "library/model.h"

namespace hlite {

void run_plan(const Model& model, size_t plan, std::span<const hlite_source> inputs,
              std::span<const hlite_target> outputs);

}  // namespace hlite
