// The step that runs a convolution.
#include <algorithm>
#include <memory>

#include "kernels/contraction/epilogue.h"
#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd.h"
#include "plan/convolution.h"

namespace hlite {
namespace {

constexpr int64_t kMostElements = int64_t{1} << 58;  // So that their bytes can be counted.

ConvolutionShape checked_shape(const plan::Convolution& record) {
  ConvolutionShape shape{record.out, record.input, record.kernel, {}};
  const View &out = shape.out, &input = shape.input, &kernel = shape.kernel;
  require(is_contraction_type(out.type) && input.type == out.type && kernel.type == out.type,
          "a convolution has a type that it cannot compute in");
  require(out.rank() >= kFirstSpatial && input.rank() == out.rank() &&
              kernel.rank() == out.rank() && input.dims[0] == out.dims[0] &&
              kernel.dims[0] == out.dims[0] && input.dims[1] == out.dims[1] &&
              kernel.dims[1] == out.dims[2] && input.dims[2] == kernel.dims[2] && out.size() > 0,
          "a convolution's dimensions differ");
  require(std::max(input.size(), kernel.size()) <= kMostElements, "a convolution is too large");
  require(std::ssize(record.window) == out.rank() - kFirstSpatial, "a window has the wrong rank");
  for (int64_t axis = kFirstSpatial; axis < out.rank(); ++axis) {
    const plan::SpatialAxis& window = record.window[axis - kFirstSpatial];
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

// Weights that only a rare run needs are not worth a packed copy.
ConvolutionShape without_fixed_contents(ConvolutionShape shape) {
  shape.kernel.constant = nullptr;
  return shape;
}

class ConvolutionStep : public Step {
 public:
  explicit ConvolutionStep(const plan::Convolution& record)
      : shape_(checked_shape(record)),
        epilogue_(record.epilogue, shape_.out),
        winograd_(record.is_as_written ? nullptr : Winograd::of(shape_)),
        plain_(winograd_ ? without_fixed_contents(shape_) : shape_) {}

  void run(Frame& frame) const override {
    const Finisher finisher(epilogue_, frame);
    const Finisher* finishing = finisher.is_empty() ? nullptr : &finisher;
    const Operands operands{frame.data(shape_.out), frame.data(shape_.input),
                            frame.data(shape_.kernel)};
    if (!winograd_ || !winograd_->try_run(frame, operands, finishing)) {
      plain_.run(frame, operands, finishing);
    }
  }

 private:
  ConvolutionShape shape_;
  Epilogue epilogue_;
  std::unique_ptr<Winograd> winograd_;
  Convolution plain_;
};

const bool registered = register_step<ConvolutionStep, plan::Convolution>();

}  // namespace
}  // namespace hlite
