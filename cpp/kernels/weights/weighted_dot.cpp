// The step that runs a dot with constant or narrow weights.
#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/contraction/contraction.h"
#include "kernels/contraction/epilogue.h"
#include "kernels/dense_inputs.h"
#include "kernels/weights/dot_shape.h"
#include "kernels/weights/thin_dot.h"
#include "plan/weights.h"

namespace hlite {
namespace {

// Hands blocks of weights to the engine of large products.
class WeightLines final : public LineSource {
 public:
  WeightLines(const Weights& weights, const Frame& frame) : weights_(weights), frame_(frame) {}

  Lines read(int64_t batch, Range depth, Range columns, std::byte* wide) const override {
    const Weights::Matrix matrix = weights_.matrix(frame_, batch);
    const PanelArray& codes = weights_.codes();
    const Range panels{columns.begin / kPanelColumns, ceil_div(columns.end, kPanelColumns)};
    if (weights_.are_singles() && codes.order() == PanelArray::Order::panels &&
        codes.panels_in_place() * kPanelColumns >= weights_.columns()) {
      const PanelLines in_place = codes.lines(matrix.codes, depth, panels, nullptr);
      return {in_place.first, in_place.panel_stride};
    }
    const Lines widened{wide, depth.size() * kWideLineBytes};
    alignas(64) std::byte scratch[Weights::most_scratch_bytes(kStepsAtOnce, 1)];
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      for (int64_t step = depth.begin; step < depth.end; step += kStepsAtOnce) {
        const Range steps{step, std::min(depth.end, step + kStepsAtOnce)};
        const int64_t later = std::min(panel + 1, (weights_.columns() - 1) / kPanelColumns);
        weights_.widen(wide, matrix, steps, {panel, panel + 1},
                       {codes.addresses(matrix.codes, step, later), 1}, scratch);
        wide += steps.size() * kWideLineBytes;
      }
    }
    return widened;
  }

 private:
  static constexpr int64_t kStepsAtOnce = 128;

  const Weights& weights_;
  const Frame& frame_;
};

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
