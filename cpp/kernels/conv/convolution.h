// Convolution, as contractions that read the windows where they lie in the input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/contraction/contraction.h"
#include "kernels/conv/segments.h"
#include "kernels/conv/shape.h"
#include "kernels/conv/skipped_zeros.h"
#include "kernels/copy.h"
#include "runtime/context.h"

namespace hlite {

// The output is cut into regions whose elements all use the same taps, and each region is one
// contraction. So the holes of a dilated input are never multiplied. Padding is skipped likewise,
// unless that makes so many small regions that a padded copy of the input is cheaper.
//
// Layout:   any strides. The output is not empty.
// Aliasing: the output overlaps neither operand and may start uninitialised.
// Numerics: as Contraction. Holes and padding are zeros, which a weight that is not finite
//           turns into NaN, whether they are skipped or not.
class Convolution {
 public:
  explicit Convolution(const ConvolutionShape& shape);

  // `lhs` is the input and `rhs` the kernel, unless that comes as `lines`. Uses the context's
  // shared scratch.
  void run(Context& context, Operands operands, const Finisher* finisher = nullptr,
           const LineSource* lines = nullptr) const;

 private:
  // Offsets count bytes.
  struct Region {
    Contraction contraction;
    int64_t out, input, kernel;
  };
  struct Copy {
    StridedCopy copy;
    int64_t target, source;  // A source of kZeros is a zero.
  };
  struct Plan {
    std::vector<Region> regions;
    std::vector<Copy> padding_copies;  // They make the padded input, if there is one.
    int64_t padded_bytes = 0;
    bool covers_output = true;
    double nanoseconds = 0;
  };

  static Plan plan_regions(const ConvolutionShape& shape, const SegmentsByAxis& segments);
  static Plan plan_padded(ConvolutionShape shape, SegmentsByAxis phases);
  void run_regions(Context& context, const Operands& operands, std::byte* workspace,
                   const Finisher* finisher, const LineSource* lines) const;

  Plan plan_;
  StridedCopy clear_output_;
  std::optional<SkippedZeros> skipped_zeros_;
  int64_t workspace_bytes_ = 0;
  bool finishes_blocks_ = false;
};

}  // namespace hlite
