// The transforms of Winograd's F(2 x 2, 3 x 3), on vectors of channels. They only add and halve.
//
// A patch of 4 x 4 pixels and a filter of 3 x 3 taps each become 16 terms. Their 16 products,
// summed over the channels, become a tile of 2 x 2 pixels. An output is made only from the pixels
// in its own window.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/contraction/stages.h"

namespace hlite::winograd {

inline constexpr int kTerms = 16;

// A matrix of floats for each term. Strides count bytes.
struct Terms {
  std::byte* first;
  int64_t term_stride, row_stride;
};

// Fills one row of each term from the pixels of a patch, which are in C order. It writes whole
// vectors.
void transform_patch(const std::byte* const (&pixels)[kTerms], int64_t channels, std::byte* row,
                     int64_t term_stride);

// A filter's taps for up to one panel of features. Strides count bytes.
struct Filters {
  const std::byte* first;
  int64_t tap_strides[2], channel_stride, channels, features;
};

// Fills whole vectors in each channel's row. Returns false if a weight is not finite, or if some
// feature all but ignores a tap, as a mask or an identity does: the other taps' rounding would
// bring in a pixel that should play no part.
bool transform_filters(const Filters& filters, Terms terms);

// Stores the tile of each row of `sums`. Its pixels go to `out` plus four of the `offsets`, the
// last pixel first, so that one outside the image can take the offset of a neighbour inside.
// Returns false if a pixel was not finite before the stages, which may be null.
bool transform_sums(Terms sums, int64_t tiles, int64_t features, std::byte* out,
                    const int64_t* offsets, const TileStages* stages);

}  // namespace hlite::winograd
