// An array of codes or factors with any strides, presented as panels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/contraction/axes.h"
#include "kernels/contraction/method.h"
#include "kernels/plane.h"
#include "kernels/weights/panels.h"
#include "runtime/packed.h"
#include "runtime/step.h"

namespace hlite {

// One array's loops. Their `rhs` strides count codes.
struct MatrixAxes {
  ContractionAxes batch, depth, columns;
};

class PanelArray {
 public:
  // Where the lines lie in memory.
  enum class Order {
    panels,  // One after another, a panel at a time.
    rows,    // Beside those of the other panels.
    other,   // Nowhere, so they have to be gathered.
  };

  // `axes` reach no further than `view` does.
  PanelArray(View view, CodeFormat format, const MatrixAxes& axes);

  // Makes a copy in panels, if the array is constant and is not in panels already. If it has a
  // shift, that must move by multiples of `pitch` bytes, and the copy covers every position.
  // Codes of four bits are paired in it.
  void pack(int64_t pitch);

  // Of the lines that `lines` gives.
  CodeFormat format() const { return format_; }
  Order order() const { return order_; }
  int64_t step_stride() const { return step_stride_; }
  int64_t panels_in_place() const { return panels_in_place_; }
  // Whether an element stands at several indices.
  bool repeats() const { return repeats_; }

  // The start of one batch's matrix, for the methods below.
  const std::byte* matrix(const Frame& frame, int64_t batch) const;

  // A block's lines: where they lie, or else gathered in `scratch`, with zeros after the last
  // column.
  PanelLines lines(const std::byte* matrix, Range depth, Range panels, std::byte* scratch) const {
    if (panels.end > panels_in_place_) return gather(scratch, matrix, depth, panels);
    return {matrix + depth.begin * step_stride_ + panels.begin * panel_stride_, step_stride_,
            panel_stride_};
  }

  // Addresses to prefetch for a block that starts there. They may be inexact.
  PanelLines addresses(const std::byte* matrix, int64_t step, int64_t panel) const;

 private:
  PanelLines gather(std::byte* target, const std::byte* matrix, Range depth, Range panels) const;
  void gather_panel(std::byte* target, const std::byte* matrix, Range depth, Range columns) const;
  void gather_nibbles(std::byte* target, const std::byte* matrix, Range depth, Range columns) const;
  void pack_matrix(std::byte* target, const std::byte* matrix, CodeFormat packed) const;

  View view_;
  CodeFormat format_;
  Walk batch_, depth_, columns_;
  std::vector<int64_t> layout_;  // All that the walks were made from.
  bool repeats_ = false;
  Order order_ = Order::other;
  int64_t panels_in_place_ = 0, step_stride_ = 0, panel_stride_ = 0;
  PlaneCopy copy_plane_ = nullptr;

  Packed packed_;
  int64_t pitch_ = 0, matrix_bytes_ = 0;
};

}  // namespace hlite
