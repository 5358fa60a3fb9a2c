// The steps that run a convolution.
#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/contraction/epilogue.h"
#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd.h"
#include "kernels/weights/weight_lines.h"
#include "plan/convolution.h"
#include "plan/weighted_convolution.h"

namespace hlite {
namespace {

constexpr int64_t kMostElements = int64_t{1} << 58;  // So that their bytes can be counted.

ConvolutionShape checked_shape(const View& out, const View& input, const View& kernel,
                               const std::vector<plan::SpatialAxis>& windows) {
  ConvolutionShape shape{out, input, kernel, {}};
  require(is_contraction_type(out.type) && input.type == out.type && kernel.type == out.type,
          "a convolution has a type that it cannot compute in");
  require(out.rank() >= kFirstSpatial && input.rank() == out.rank() &&
              kernel.rank() == out.rank() && input.dims[0] == out.dims[0] &&
              kernel.dims[0] == out.dims[0] && input.dims[1] == out.dims[1] &&
              kernel.dims[1] == out.dims[2] && input.dims[2] == kernel.dims[2] && out.size() > 0,
          "a convolution's dimensions differ");
  require(std::max(input.size(), kernel.size()) <= kMostElements, "a convolution is too large");
  require(std::ssize(windows) == out.rank() - kFirstSpatial, "a window has the wrong rank");
  for (int64_t axis = kFirstSpatial; axis < out.rank(); ++axis) {
    const plan::SpatialAxis& window = windows[axis - kFirstSpatial];
    require(std::min({window.stride, window.input_dilation, window.tap_dilation}) > 0,
            "a convolution's stride or dilation is not positive");
    // No sum of a few positions overflows.
    for (const int64_t reach :
         {checked_multiply(out.dims[axis], window.stride),
          checked_multiply(input.dims[axis], window.input_dilation),
          checked_multiply(kernel.dims[axis], window.tap_dilation), window.padding_low}) {
      checked_multiply(reach, 8);
    }
    shape.window.push_back(
        {window.stride, window.padding_low, window.input_dilation, window.tap_dilation});
  }
  return shape;
}

ConvolutionShape checked_shape(const plan::WeightedConvolution& record, const Weights& weights) {
  require(record.input.rank() == kFirstSpatial + std::ssize(record.taps) &&
              record.input.type == Type::f32,
          "a convolution with narrow weights has the wrong input");
  View kernel{
      .type = Type::f32, .dims = {1, weights.columns(), record.input.dims[2]}, .strides = {}};
  kernel.dims.insert(kernel.dims.end(), record.taps.begin(), record.taps.end());
  kernel.strides.resize(kernel.rank());
  int64_t size = 1;
  const auto lay_out = [&](int64_t axis) {
    kernel.strides[axis] = std::exchange(size, checked_multiply(size, kernel.dims[axis]));
  };
  lay_out(1);
  if (!record.are_channels_outermost) lay_out(2);
  for (int64_t axis = kernel.rank() - 1; axis >= kFirstSpatial; --axis) lay_out(axis);
  if (record.are_channels_outermost) lay_out(2);

  const auto has_holes = [](const plan::SpatialAxis& axis) { return axis.input_dilation != 1; };
  require(weights.batches() == 1 && size == weights.depth() * weights.columns() &&
              !weights.are_singles() && std::ranges::none_of(record.window, has_holes),
          "narrow weights do not fit their convolution");
  ConvolutionShape shape = checked_shape(record.out, record.input, kernel, record.window);
  shape.kernel_form = RhsForm::lines;
  return shape;
}

// Weights that only a rare run needs are not worth a packed copy.
ConvolutionShape without_fixed_contents(ConvolutionShape shape) {
  shape.kernel.constant = nullptr;
  return shape;
}

class ConvolutionStep : public Step {
 public:
  explicit ConvolutionStep(const plan::Convolution& record)
      : shape_(checked_shape(record.out, record.input, record.kernel, record.window)),
        epilogue_(record.epilogue, shape_.out),
        winograd_(record.is_as_written ? nullptr : Winograd::of(shape_)),
        plain_(winograd_ ? without_fixed_contents(shape_) : shape_) {}

  explicit ConvolutionStep(const plan::WeightedConvolution& record)
      : weights_(std::in_place, record.weights),
        shape_(checked_shape(record, *weights_)),
        epilogue_(record.epilogue, shape_.out),
        winograd_(Winograd::of(shape_)),
        plain_(shape_) {}

  void run(Frame& frame) const override {
    if (!weights_) return convolve(frame, frame.data(shape_.kernel), nullptr);
    const WeightLines lines(*weights_, frame);
    convolve(frame, nullptr, &lines);
  }

 private:
  void convolve(Frame& frame, const std::byte* kernel, const LineSource* lines) const {
    const Finisher finisher(epilogue_, frame);
    const Finisher* finishing = finisher.is_empty() ? nullptr : &finisher;
    const Operands operands{frame.data(shape_.out), frame.data(shape_.input), kernel};
    if (!winograd_ || !winograd_->try_run(frame, operands, finishing, lines)) {
      plain_.run(frame, operands, finishing, lines);
    }
  }

  std::optional<Weights> weights_;
  ConvolutionShape shape_;
  Epilogue epilogue_;
  std::unique_ptr<Winograd> winograd_;
  Convolution plain_;
};

const bool registered = register_step<ConvolutionStep, plan::Convolution>() &&
                        register_step<ConvolutionStep, plan::WeightedConvolution>();

}  // namespace
}  // namespace hlite
