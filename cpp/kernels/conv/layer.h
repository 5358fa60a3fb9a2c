// An f32 convolution with channels last, as a member of a chain: one thread makes a small part of
// its result from an input that has its padding in place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/contraction/epilogue.h"
#include "kernels/contraction/microkernel.h"
#include "kernels/contraction/pack.h"
#include "plan/chain.h"
#include "runtime/packed.h"
#include "runtime/step.h"

namespace hlite {

// The bytes from a pixel to the next one in its row, and to the one below it.
struct Pitch {
  int64_t pixel, row;
};

struct Image {
  int64_t height, width, channels;

  int64_t pixel_bytes() const { return channels * sizeof(float); }
  int64_t row_bytes() const { return width * pixel_bytes(); }
  int64_t bytes() const { return height * row_bytes(); }
  Pitch pitch() const { return {pixel_bytes(), row_bytes()}; }
};

// Each throws InvalidPlan if its arguments do not fit together.
Image input_of_chain(const View& input);
Image result_of(const plan::Layer& layer, Image input);
void check_output_of_chain(const View& out, const View& input, Image result);

// The length of an input along the rows' axis 0 or the columns' axis 1, with its padding.
int64_t padded_length(const plan::Layer& layer, int axis, int64_t length);

// Numerics: adds the products in the order of the kernel's elements, those with padding too.
class Layer {
 public:
  static constexpr int64_t kMostTaps = 16, kMostTerms = kDeepestPackedBlock;

  // A part is `rows` whole rows of the result. `record` has been checked.
  Layer(const plan::Layer& record, int64_t rows, Pitch input, Pitch out);

  int64_t window_rows() const { return kernel_.dims[0]; }
  int64_t features() const { return kernel_.dims.back(); }
  static int64_t panel_features_for(int64_t features);
  double part_nanoseconds() const;

  // Gives the weights for `run`. Those that are not fixed may be put in `room`. Call it outside
  // parallel_for.
  int64_t room_bytes() const { return is_depthwise() || fixed_ ? 0 : panels() * panel_bytes(); }
  const std::byte* prepare_weights(Frame& frame, std::byte* room) const;

  struct Part {
    // For each row of the first window, where it starts. Like `out`, a depthwise layer's start
    // at the first of the `features`.
    const std::byte* const* inputs;
    std::byte* out;
    Range features;  // They start a panel.
    const std::byte* weights;
  };
  // Unless the layer is depthwise, it asks meanwhile for the weights of as many features again.
  void run(const Part& part, const Finisher* finisher, int thread) const;

 private:
  bool is_depthwise() const { return kernel_.rank() == 3; }
  int64_t panel_features() const { return tile_.vectors * kLanes<float>; }
  int64_t panels() const { return ceil_div(features(), panel_features()); }
  int64_t panel_bytes() const { return terms_ * tile_.vectors * kVectorBytes; }

  View kernel_;
  int64_t terms_, out_pixel_bytes_, group_pixels_;
  std::vector<int64_t> input_offsets_, out_offsets_;  // Of a part's pixels.
  std::vector<int64_t> row_terms_;                    // Their offsets in a row of the input.
  std::vector<int64_t> tap_offsets_;                  // In a depthwise kernel.
  bool is_unrollable_ = false;
  TileShape tile_{1, 1};
  StridedMatrix matrix_;
  Packed fixed_;
};

}  // namespace hlite
