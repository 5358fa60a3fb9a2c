// Hands blocks of weights to the engine of large products.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/contraction/method.h"
#include "kernels/weights/weights.h"

namespace hlite {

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

}  // namespace hlite
