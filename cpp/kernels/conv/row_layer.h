// An f32 convolution with channels last, which makes one row of pixels at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/contraction/epilogue.h"
#include "kernels/contraction/pack.h"
#include "kernels/contraction/tile_plan.h"
#include "kernels/conv/segments.h"
#include "runtime/packed.h"
#include "runtime/step.h"

namespace hlite {

// Numerics: adds the products in the order of the kernel's elements, those with padding too.
class RowLayer {
 public:
  static constexpr int64_t kMostTaps = 16, kMostTerms = kDeepestPackedBlock;

  // `kernel` is [row, column, channel, feature], with any strides, or else it is depthwise and is
  // [row, column, channel], with adjacent channels. `stride` is that of the window along a row.
  RowLayer(View kernel, int64_t width, int64_t stride);

  int64_t window_rows() const { return kernel_.dims[0]; }
  int64_t channels() const { return kernel_.dims[2]; }
  int64_t features() const { return kernel_.dims.back(); }
  // The input pixels that a row's windows cover.
  int64_t span() const { return (width_ - 1) * stride_ + kernel_.dims[1]; }
  double row_nanoseconds() const;

  // Gives the weights for `run`. Those that are not fixed may be put in `room`.
  int64_t room_bytes() const { return is_depthwise() || fixed_ ? 0 : packed_bytes(); }
  const std::byte* prepare_weights(const Frame& frame, std::byte* room) const;

  // `inputs` has a dense row of `span` pixels for each row of the window, and `out` is dense too.
  void run(const std::byte* const* inputs, const std::byte* weights, std::byte* out,
           const Finisher& finisher, int thread) const;

 private:
  bool is_depthwise() const { return kernel_.rank() == 3; }
  int64_t panel_bytes() const { return terms_ * tile_.vectors * kVectorBytes; }
  int64_t packed_bytes() const;

  View kernel_;
  int64_t width_, stride_, terms_;
  TileShape tile_{};
  StridedMatrix matrix_;
  Packed fixed_;
  std::vector<int64_t> tap_offsets_;  // In a depthwise kernel.
};

}  // namespace hlite
