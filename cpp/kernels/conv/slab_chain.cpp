// Runs a depthwise convolution of a small image, and perhaps the pointwise one before it. A task
// takes a slab, which is a few channels of one whole image, so threads share no rows and no
// weights.
#include <algorithm>
#include <cstring>
#include <optional>

#include "kernels/conv/layer.h"

namespace hlite {
namespace {

constexpr int64_t kWidth = sizeof(float);
constexpr int64_t kSlabChannels = 32;
constexpr int64_t kMostPaddedPixels = 1024;

class SlabChain : public Step {
 public:
  explicit SlabChain(const plan::SlabChain& record);
  void run(Frame& frame) const override;

 private:
  void add_pointwise(const plan::Layer& record);
  void copy_slab(std::byte* pixels, const std::byte* input, int64_t channels) const;

  View input_, out_;
  Image first_, middle_, last_;
  Image slab_;           // Of the middle image, with its padding.
  int64_t first_pixel_;  // The bytes before it in the slab.
  std::optional<Layer> pointwise_, depthwise_;
  std::optional<Epilogue> middle_epilogue_, epilogue_;
};

SlabChain::SlabChain(const plan::SlabChain& record)
    : input_(record.input),
      out_(record.out),
      first_(input_of_chain(input_)),
      middle_(record.pointwise ? result_of(*record.pointwise, first_) : first_),
      last_(result_of(record.depthwise, middle_)) {
  check_output_of_chain(out_, input_, last_);
  const plan::Layer& layer = record.depthwise;
  slab_ = {padded_length(layer, 0, middle_.height), padded_length(layer, 1, middle_.width),
           kSlabChannels};
  require(layer.kernel.rank() == 3 && slab_.height * slab_.width <= kMostPaddedPixels,
          "a layer cannot run in slabs");
  if (record.pointwise) {
    slab_.channels = round_up(kSlabChannels, Layer::panel_features_for(middle_.channels));
    add_pointwise(*record.pointwise);
  }
  first_pixel_ = layer.window[0].padding_low * slab_.row_bytes() +
                 layer.window[1].padding_low * slab_.pixel_bytes();
  depthwise_.emplace(layer, last_.height, slab_.pitch(), last_.pitch());
  epilogue_.emplace(layer.epilogue, out_);
}

void SlabChain::add_pointwise(const plan::Layer& record) {
  const auto is_still = [](const plan::SpatialAxis& x) { return x.stride == 1 && !x.padding_low; };
  require(record.kernel.rank() == 4 && record.kernel.dims[0] * record.kernel.dims[1] == 1 &&
              std::ranges::all_of(record.window, is_still) && middle_.height == first_.height &&
              middle_.width == first_.width,
          "a layer cannot run in slabs");
  pointwise_.emplace(record, middle_.height, first_.pitch(), slab_.pitch());
  middle_epilogue_.emplace(
      Epilogue::movable(record.epilogue, middle_.width * middle_.channels, middle_.channels));
}

// It asks meanwhile for the next one.
void SlabChain::copy_slab(std::byte* pixels, const std::byte* input, int64_t channels) const {
  using V = Vec<float>;
  const Pitch from = first_.pitch(), to = slab_.pitch();
  for (int64_t row = first_.height, width = first_.width; row > 0; --row, pixels += to.row) {
    for (int64_t column = 0; column < width; ++column, input += from.pixel) {
      for (int64_t at = 0; at < channels; at += kLanes<float>) {
        __builtin_prefetch(input + at * kWidth + to.pixel, 0, 2);
        store(pixels + column * to.pixel + at * kWidth,
              load_up_to<V>(input + at * kWidth, channels - at));
      }
    }
  }
}

void SlabChain::run(Frame& frame) const {
  const std::byte* const taps = depthwise_->prepare_weights(frame, nullptr);
  const std::byte* const weights =
      pointwise_
          ? pointwise_->prepare_weights(frame, frame.shared_scratch(pointwise_->room_bytes()))
          : nullptr;
  // The pixels of a slab are too short for a tail.
  const Finisher finisher(*epilogue_, frame);
  const Finisher* const of_slabs = finisher.has_tail() ? nullptr : &finisher;

  const auto run_slab = [&](int64_t image, Range channels, std::byte* slab, int thread) {
    const std::byte* const input = frame.data(input_) + image * first_.bytes();
    std::byte* const pixels = slab + first_pixel_;
    if (pointwise_) {
      const Finisher moved(*middle_epilogue_, frame, pixels, channels.begin);
      pointwise_->run({&input, pixels, channels, weights}, &moved, thread);
    } else {
      copy_slab(pixels, input + channels.begin * kWidth, channels.size());
    }
    const std::byte* rows[Layer::kMostTaps];
    for (int64_t row = 0; row < depthwise_->window_rows(); ++row) {
      rows[row] = slab + row * slab_.row_bytes();
    }
    std::byte* const out = frame.data(out_) + image * last_.bytes() + channels.begin * kWidth;
    depthwise_->run({rows, out, channels, taps}, of_slabs, thread);
  };
  const int64_t slabs = ceil_div(last_.channels, slab_.channels);
  const double nanoseconds =
      depthwise_->part_nanoseconds() + (pointwise_ ? pointwise_->part_nanoseconds() : 0);
  frame.parallel_for(
      input_.dims[0] * slabs, nanoseconds / slabs, [&](int64_t begin, int64_t end, int thread) {
        std::byte* const slab = frame.scratch(thread, slab_.bytes());
        std::memset(slab, 0, slab_.bytes());
        for (int64_t task = begin; task < end; ++task) {
          const int64_t first = task % slabs * slab_.channels;
          run_slab(task / slabs, {first, std::min(first + slab_.channels, last_.channels)}, slab,
                   thread);
        }
      });
  if (of_slabs == nullptr) finisher.finish_all();
}

const bool registered = register_step<SlabChain, plan::SlabChain>();

}  // namespace
}  // namespace hlite
