// Matrices of weights as a program writes them: codes, and the arithmetic that makes f32 of them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/weights/panel_array.h"
#include "kernels/weights/widen.h"
#include "plan/weights.h"

namespace hlite {

// Numerics: every weight is the very f32 that the program's own ops would give.
class Weights {
 public:
  static constexpr int kMostAdjustments = 8;

  // Where one batch's arrays start.
  struct Matrix {
    const std::byte* codes;
    std::array<const std::byte*, kMostAdjustments> factors;
  };

  // Checks the record, and packs what is constant.
  explicit Weights(const plan::Weights& record);

  int64_t batches() const { return batches_; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  const PanelArray& codes() const { return *codes_; }
  // How many steps in depth share their factors.
  int64_t group_length() const { return group_length_; }
  // What the loops that read the codes do to them, and whether that is all.
  Scaling scaling() const { return scaling_; }
  bool needs_only_scaling() const { return scaled_count_ == std::ssize(adjustments_); }
  bool are_singles() const { return adjustments_.empty() && codes_->format().type == Type::f32; }
  // An estimate for one vector.
  double widening_cycles() const;

  Matrix matrix(const Frame& frame, int64_t batch) const;

  // What `block` and `widen` need for a block of that size.
  int64_t scratch_bytes(int64_t depth, int64_t panels) const;
  static constexpr int64_t most_scratch_bytes(int64_t depth, int64_t panels) {
    return 4 * depth * panels * kWideLineBytes;
  }

  // The codes, and the factors of `scaling()`, or else scales of one. It asks for nothing ahead.
  WeightBlock block(const Matrix& matrix, Range depth, Range panels, std::byte* scratch) const;

  // The same with the factors as they are stored, for the first `panels_in_place()` alone.
  WeightBlock stored_block(const Matrix& matrix, Range depth, Range panels) const;
  int64_t panels_in_place() const;
  FactorTypes factor_types() const;

  // Writes the block's weights as one dense panel after another.
  void widen(std::byte* wide, const Matrix& matrix, Range depth, Range panels, LinesAhead ahead,
             std::byte* scratch) const;

 private:
  struct Adjustment {
    plan::WeightOp operation;
    std::optional<PanelArray> factors;
    WidenLoop widen_factors = nullptr;  // Null if they have 32 bits already.
  };

  void add_adjustment(const plan::Adjustment& record, MatrixAxes axes, bool packs);
  void choose_scaling();
  // `slot` is 0 or 1, and says where in the scratch they may be kept.
  PanelLines factors(int adjustment, const Matrix& matrix, Range depth, Range panels,
                     std::byte* scratch, int slot) const;
  WeightBlock unscaled_block(const Matrix& matrix, Range depth, Range panels,
                             std::byte* scratch) const;
  Range groups_of(Range depth) const {
    return {depth.begin / group_length_, (depth.end - 1) / group_length_ + 1};
  }
  int64_t factor_bytes(int64_t depth, int64_t panels) const;

  int64_t batches_, depth_, columns_, group_length_ = 1;
  std::optional<PanelArray> codes_;
  std::vector<Adjustment> adjustments_;
  Scaling scaling_ = Scaling::none;
  int scaled_count_ = 0;  // The adjustments that `scaling_` stands for.
  WidenLoop widen_codes_;
};

}  // namespace hlite
