// The NaNs that a convolution misses by not multiplying its padding and holes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/contraction/contraction.h"
#include "kernels/conv/shape.h"
#include "runtime/context.h"

namespace hlite {

// Zero times an infinite or NaN weight is NaN. Such a weight also spoils every sum that it is part
// of, so a few outputs that use all the taps between them show whether there is one. Only where no
// outputs do are the weights themselves read.
class SkippedZeros {
 public:
  // `multiplied` is what the convolution does compute. Gives nothing if no NaN can be missed.
  static std::optional<SkippedZeros> of(const ConvolutionShape& shape,
                                        const SegmentsByAxis& multiplied);

  // Whether the weights are few enough to look at, and are all finite.
  bool rules_out(const std::byte* kernel) const;

  // Puts the missing NaNs into a finished output. Uses the context's shared scratch.
  void apply(Context& context, std::byte* out, const std::byte* kernel) const;

 private:
  SkippedZeros(const ConvolutionShape& shape, const SegmentsByAxis& multiplied);

  // Features count through [group, output feature]. Each of these may have such a weight.
  template <class T>
  std::vector<int64_t> suspect_features(Context& context, const T* out, const T* kernel) const;
  template <class T>
  void spoil(Context& context, int64_t feature, T* out, const T* kernel) const;
  bool are_finite(const std::byte* kernel) const;
  bool meets_zero(int64_t position, int64_t tap) const;

  ConvolutionShape shape_;
  Walk out_features_, out_positions_, kernel_features_, kernel_taps_, kernel_elements_;
  std::vector<int64_t> witnesses_;         // Offsets within one feature of the output.
  std::optional<Contraction> times_zero_;  // Of each feature's weights, if there are no witnesses.
};

}  // namespace hlite
