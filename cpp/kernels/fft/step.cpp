// A transform over several axes is one along each. Only the last axis is ever real.
#include <algorithm>

#include "kernels/dense_inputs.h"
#include "kernels/fft/axis.h"
#include "plan/fourier.h"

namespace hlite::fft {
namespace {

class FftStep : public Step {
 public:
  explicit FftStep(const plan::Fft& record) : out_(record.out), in_({record.input}) {
    const View& signal = record.is_inverse ? record.out : record.input;
    const View& spectrum = record.is_inverse ? record.input : record.out;
    const Type part = spectrum.type == Type::c64 ? Type::f32 : Type::f64;
    const bool is_real = signal.type == part;
    require((spectrum.type == Type::c64 || spectrum.type == Type::c128) &&
                (is_real || signal.type == spectrum.type),
            "an FFT has a type that it cannot compute in");
    require(record.axes >= 1 && record.axes <= signal.rank() && signal.size() > 0 &&
                out_.is_contiguous(),
            "an FFT needs axes to transform, and a dense output");
    std::vector<int64_t> dims = signal.dims;
    if (is_real) dims.back() = dims.back() / 2 + 1;
    require(dims == spectrum.dims, "a spectrum's dimensions do not fit its signal");

    int64_t outer = spectrum.size(), inner = 1;
    for (int64_t axis = signal.rank() - 1; axis >= signal.rank() - record.axes; --axis) {
      outer /= dims[axis];
      const bool is_last = transforms_.empty();
      if (is_last || dims[axis] > 1) {
        transforms_.push_back(plan_axis(
            part, {outer, signal.dims[axis], inner, is_real && is_last, record.is_inverse}));
      }
      inner *= dims[axis];
    }
    if (is_real && record.is_inverse && transforms_.size() > 1) {
      std::ranges::reverse(transforms_);
      spectrum_bytes_ = checked_multiply(spectrum.size(), spectrum.width());
    }
  }

  void run(Frame& frame) const override {
    std::byte* const spectrum = in_.prepare(frame, spectrum_bytes_);
    const std::byte* source = in_.data(frame, 0);
    for (const auto& transform : transforms_) {
      const bool is_early = spectrum_bytes_ > 0 && transform != transforms_.back();
      std::byte* const target = is_early ? spectrum : frame.data(out_);
      transform->run(frame, target, source);
      source = target;
    }
  }

 private:
  View out_;
  DenseInputs in_;
  std::vector<std::unique_ptr<const AxisTransform>> transforms_;
  int64_t spectrum_bytes_ = 0;  // Of the scratch for those that come before a real inverse.
};

const bool registered = register_step<FftStep, plan::Fft>();

}  // namespace
}  // namespace hlite::fft
