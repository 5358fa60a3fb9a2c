// The step that runs a dot.
#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>

#include "kernels/contraction/contraction.h"
#include "kernels/contraction/epilogue.h"
#include "kernels/contraction/narrow.h"
#include "plan/algebra.h"

namespace hlite {
namespace {

class DotStep : public Step {
 public:
  explicit DotStep(plan::Dot record)
      : out_(std::move(record.out)),
        lhs_(std::move(record.lhs)),
        rhs_(std::move(record.rhs)),
        epilogue_(record.epilogue, out_) {
    const bool is_narrow = is_narrow_product(out_.type, lhs_.type, rhs_.type);
    require(is_narrow || (is_contraction_type(out_.type) && lhs_.type == out_.type &&
                          rhs_.type == out_.type),
            "a dot has types that it cannot compute in");
    require(lhs_.dims == rhs_.dims && out_.rank() <= lhs_.rank() &&
                std::equal(out_.dims.begin(), out_.dims.end(), lhs_.dims.begin()),
            "a dot's dimensions differ");
    require(out_.is_contiguous(), "a dot's output is not contiguous");
    if (lhs_.size() == 0) return;

    ContractionAxes kept, summed;
    for (int64_t axis = 0; axis < lhs_.rank(); ++axis) {
      const bool is_kept = axis < out_.rank();
      (is_kept ? kept : summed)
          .push_back({lhs_.dims[axis], is_kept ? out_.strides[axis] : 0, lhs_.strides[axis],
                      rhs_.strides[axis]});
    }
    if (is_narrow) {
      narrow_ = std::make_unique<NarrowContraction>(out_.type, lhs_.type, rhs_.type, kept, summed);
    } else {
      contraction_.emplace(out_.type, std::move(kept), std::move(summed));
      contraction_->fix_operands(fixed_contents(lhs_), fixed_contents(rhs_));
    }
  }

  void run(Frame& frame) const override {
    const Operands operands{frame.data(out_), frame.data(lhs_), frame.data(rhs_)};
    const Finisher finisher(epilogue_, frame);
    if (contraction_) {
      std::byte* workspace = frame.shared_scratch(contraction_->workspace_bytes());
      return contraction_->run(frame, operands, workspace, &finisher);
    }
    if (narrow_) {
      narrow_->run(frame, operands);
    } else {
      std::memset(operands.out, 0, out_.size() * out_.width());
    }
    finisher.finish_all();
  }

 private:
  View out_, lhs_, rhs_;
  Epilogue epilogue_;
  // One of these is set, unless the sums are empty.
  std::optional<Contraction> contraction_;
  std::unique_ptr<NarrowContraction> narrow_;
};

const bool registered = register_step<DotStep, plan::Dot>();

}  // namespace
}  // namespace hlite
