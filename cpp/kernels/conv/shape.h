// The arrays and the window of a convolution.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/contraction/method.h"
#include "kernels/conv/segments.h"
#include "runtime/view.h"

namespace hlite {

inline constexpr int64_t kFirstSpatial = 3;

// Of the views, only types, dimensions, strides and fixed contents are used.
struct ConvolutionShape {
  View out;     // [group, batch, output feature, spatial...]
  View input;   // [group, batch, input feature, spatial...]
  View kernel;  // [group, output feature, input feature, spatial...]
  std::vector<WindowAxis> window;

  // Lines have the output features for columns. The kernel's strides are then those of a dense
  // array with that axis last, there is one group, and the input has no dilation.
  RhsForm kernel_form = RhsForm::strided;
};

}  // namespace hlite
