// Deals a batch of thin products out to threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/contraction/epilogue.h"
#include "kernels/weights/thin_product.h"

namespace hlite {

// Layout:   out is [batch, rows, columns] and lhs is [batch, rows, depth], both dense.
// Numerics: the thread count never changes the result.
class ThinDot {
 public:
  ThinDot(const Weights& weights, int64_t rows);

  int64_t workspace_bytes() const { return (slices_ - 1) * out_size_ * sizeof(float); }

  void run(Frame& frame, const Operands& operands, std::byte* workspace,
           const Finisher& finisher) const;

 private:
  void add_slices(float* out, const float* others) const;

  const Weights& weights_;
  ThinProduct product_;
  int64_t rows_, out_size_;
  // Each slice of the depth but the first has an output of its own, in the workspace.
  int64_t slices_ = 1, slice_depth_;
};

}  // namespace hlite
