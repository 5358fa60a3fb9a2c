// What the dots with weights share: out is [batch, rows, columns], and lhs [batch, rows, depth].
#pragma once

#include <cstdint>

#include "kernels/contraction/contraction.h"
#include "kernels/weights/weights.h"
#include "runtime/plan_reader.h"

namespace hlite {

static_assert(kLineColumns == kPanelColumns);

// Throws InvalidPlan unless the three fit together.
inline int64_t rows_of(const View& out, const View& activations, const Weights& weights) {
  const int64_t rows = out.size() / weights.batches() / weights.columns();
  require(rows > 0 && weights.batches() * rows * weights.columns() == out.size() &&
              checked_multiply(weights.batches() * rows, weights.depth()) == activations.size(),
          "a dot's dimensions differ");
  require(out.is_contiguous(), "a dot's output is not contiguous");
  return rows;
}

// The engine of large products, for dense arrays and weights that come from a LineSource.
inline Contraction contraction_for(Type type, const Weights& weights, int64_t rows, int64_t depth,
                                   Words words) {
  const int64_t columns = weights.columns();
  return Contraction(type,
                     {{weights.batches(), rows * columns, rows * depth, depth * columns},
                      {rows, columns, depth, 0},
                      {columns, 1, 0, 1}},
                     {{depth, 0, 1, columns}}, words, RhsForm::lines);
}

}  // namespace hlite
