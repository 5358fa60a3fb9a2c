// The step that runs a dot with constant or narrow weights.
#include <optional>
#include <utility>

#include "kernels/contraction/contraction.h"
#include "kernels/contraction/epilogue.h"
#include "kernels/dense_inputs.h"
#include "kernels/weights/dot_shape.h"
#include "kernels/weights/thin_dot.h"
#include "kernels/weights/weight_lines.h"
#include "plan/weights.h"

namespace hlite {
namespace {

class WeightedDotStep : public Step {
 public:
  explicit WeightedDotStep(plan::WeightedDot record)
      : out_(std::move(record.out)),
        activations_({record.activations}),
        weights_(record.weights),
        rows_(rows_of(out_, record.activations, weights_)),
        epilogue_(record.epilogue, out_) {
    require(out_.type == Type::f32 && record.activations.type == Type::f32,
            "a dot has types that it cannot compute in");
    if (rows_ <= kMostThinRows) {
      thin_.emplace(weights_, rows_);
    } else {
      large_.emplace(contraction_for(Type::f32, weights_, rows_, weights_.depth(), Words::single));
    }
  }

  void run(Frame& frame) const override {
    std::byte* workspace =
        activations_.prepare(frame, large_ ? large_->workspace_bytes() : thin_->workspace_bytes());
    const Operands operands{frame.data(out_), activations_.data(frame, 0), nullptr};
    const Finisher finisher(epilogue_, frame);
    if (thin_) return thin_->run(frame, operands, workspace, finisher);
    const WeightLines lines(weights_, frame);
    large_->run(frame, operands, workspace, &finisher, &lines);
  }

 private:
  View out_;
  DenseInputs activations_;
  Weights weights_;
  int64_t rows_;
  Epilogue epilogue_;
  // One of these is set.
  std::optional<ThinDot> thin_;
  std::optional<Contraction> large_;
};

const bool registered = register_step<WeightedDotStep, plan::WeightedDot>();

}  // namespace
}  // namespace hlite
