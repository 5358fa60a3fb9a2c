#include "kernels/weights/weights.h"

#include <algorithm>
#include <utility>

namespace hlite {
namespace {

using plan::WeightOp;

// A copy of factors that repeat along the columns is at most this many times shallower than the
// weights.
constexpr int64_t kShortestPackedGroup = 16;

constexpr auto kOnes = [] {
  std::array<float, kPanelColumns> ones{};
  ones.fill(1);
  return ones;
}();

MatrixAxes axes_of(const View& view, const plan::Weights& record) {
  MatrixAxes axes;
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    (axis < record.batch_rank                       ? axes.batch
     : axis < record.batch_rank + record.depth_rank ? axes.depth
                                                    : axes.columns)
        .push_back({view.dims[axis], 0, 0, view.dims[axis] > 1 ? view.strides[axis] : 0});
  }
  return axes;
}

// The same view, with strides that count nibbles.
View in_nibbles(View view, const plan::Weights& record) {
  const int64_t axis = record.nibbles->axis, count = 2 * view.width();
  require(axis >= record.batch_rank && axis < view.rank() && view.dims[axis] == count &&
              view.strides[axis] == 0,
          "no axis of the weights counts their nibbles");
  for (int64_t& stride : view.strides) stride *= count;
  view.strides[axis] = 1;
  return view;
}

bool takes_factors(WeightOp operation) {
  return operation != WeightOp::round_to_bf16 && operation != WeightOp::round_to_f16;
}

}  // namespace

Weights::Weights(const plan::Weights& record) {
  const View& codes = record.codes.view;
  require(record.batch_rank <= codes.rank() &&
              record.depth_rank <= codes.rank() - record.batch_rank && codes.size() > 0,
          "the weights are empty, or lack axes");
  require(std::ssize(record.adjustments) <= kMostAdjustments, "the weights take too many ops");
  const CodeFormat format{!record.nibbles             ? codes.type
                          : record.nibbles->is_signed ? Type::s4
                                                      : Type::u4,
                          record.nibbles.has_value()};
  require(widen_loop_for(format, Scaling::none), "the weights have a type that cannot be widened");
  const MatrixAxes axes = axes_of(record.nibbles ? in_nibbles(codes, record) : codes, record);
  batches_ = index_count(axes.batch);
  depth_ = index_count(axes.depth);
  columns_ = index_count(axes.columns);
  codes_.emplace(codes, format, axes);
  if (!codes_->repeats()) codes_->pack(record.codes.pitch);

  int64_t outer_rank = 0;  // The axes of depth along which any factor changes.
  for (const plan::Adjustment& each : record.adjustments) {
    require(takes_factors(each.operation) == each.factors.has_value() &&
                (!each.factors || each.factors->view.dims == codes.dims),
            "factors do not fit their weights");
    if (!each.factors) continue;
    const ContractionAxes depth = axes_of(each.factors->view, record).depth;
    for (int64_t axis = outer_rank; axis < record.depth_rank; ++axis) {
      if (depth[axis].rhs != 0) outer_rank = axis + 1;
    }
  }
  group_length_ = index_count({axes.depth.begin() + outer_rank, axes.depth.end()});
  for (const plan::Adjustment& each : record.adjustments) {
    MatrixAxes own;
    if (each.factors) own = axes_of(each.factors->view, record);
    own.depth.resize(outer_rank);
    add_adjustment(each, std::move(own),
                   codes_->order() == PanelArray::Order::panels && !codes_->repeats() &&
                       group_length_ >= kShortestPackedGroup);
  }
  choose_scaling();
}

void Weights::add_adjustment(const plan::Adjustment& record, MatrixAxes axes, bool packs) {
  Adjustment& added = adjustments_.emplace_back(Adjustment{record.operation, std::nullopt});
  if (!record.factors) return;
  const Type type = record.factors->view.type;
  added.factors.emplace(record.factors->view, CodeFormat{type}, axes);
  if (packs) added.factors->pack(record.factors->pitch);
  if (record.operation == WeightOp::subtract_s32) {
    require(type == Type::s32, "the zero points are not s32");
  } else if (type != Type::f32) {
    added.widen_factors = widen_loop_for(added.factors->format(), Scaling::none);
    require(added.widen_factors, "factors have a type that cannot be widened");
  }
}

void Weights::choose_scaling() {
  const auto is = [&](size_t at, WeightOp operation) {
    return at < adjustments_.size() && adjustments_[at].operation == operation;
  };
  scaling_ = is(0, WeightOp::multiply)                                ? Scaling::scale
             : is(0, WeightOp::subtract) && is(1, WeightOp::multiply) ? Scaling::zero_and_scale
                                                                      : Scaling::none;
  if (!widen_loop_for(codes_->format(), scaling_)) scaling_ = Scaling::none;
  scaled_count_ = scaling_ == Scaling::none ? 0 : scaling_ == Scaling::scale ? 1 : 2;
  widen_codes_ = widen_loop_for(codes_->format(), scaling_);
}

double Weights::widening_cycles() const {
  const double gathering = codes_->order() == PanelArray::Order::other ? 1.5 : 0;
  return gathering + (are_singles() ? 0 : 1.3) + 1.5 * (std::ssize(adjustments_) - scaled_count_);
}

Weights::Matrix Weights::matrix(const Frame& frame, int64_t batch) const {
  Matrix matrix{codes_->matrix(frame, batch), {}};
  for (size_t at = 0; at < adjustments_.size(); ++at) {
    if (const auto& factors = adjustments_[at].factors) {
      matrix.factors[at] = factors->matrix(frame, batch);
    }
  }
  return matrix;
}

int64_t Weights::factor_bytes(int64_t depth, int64_t panels) const {
  if (adjustments_.empty()) return 0;
  return std::min(depth, depth / group_length_ + 2) * panels * kWideLineBytes;
}

// Two slots of widened factors, then factors as they are gathered, then codes.
int64_t Weights::scratch_bytes(int64_t depth, int64_t panels) const {
  return 3 * factor_bytes(depth, panels) + depth * panels * codes_->format().line_bytes();
}

PanelLines Weights::factors(int adjustment, const Matrix& matrix, Range depth, Range panels,
                            std::byte* scratch, int slot) const {
  const Adjustment& own = adjustments_[adjustment];
  const Range groups = groups_of(depth);
  const int64_t bytes = factor_bytes(depth.size(), panels.size());
  std::byte* const wide = scratch + slot * bytes;
  WeightBlock stored{};
  stored.codes = own.factors->lines(matrix.factors[adjustment], groups, panels,
                                    own.widen_factors ? scratch + 2 * bytes : wide);
  if (!own.widen_factors) return stored.codes;
  stored.depth = groups.size();
  stored.panels = panels.size();
  stored.ahead = {stored.codes, stored.panels};
  stored.ahead.lines.first += stored.panels * stored.codes.panel_stride;
  own.widen_factors(wide, stored);
  return {wide, kWideLineBytes, groups.size() * kWideLineBytes};
}

WeightBlock Weights::unscaled_block(const Matrix& matrix, Range depth, Range panels,
                                    std::byte* scratch) const {
  WeightBlock block{};
  block.depth = depth.size();
  block.panels = panels.size();
  block.codes = codes_->lines(matrix.codes, depth, panels, scratch);
  if (scaled_count_ == 0) block.scales.first = reinterpret_cast<const std::byte*>(kOnes.data());
  block.groups.first = block.depth;
  if (adjustments_.empty()) return block;
  block.groups = {group_length_ - depth.begin % group_length_, group_length_};
  return block;
}

WeightBlock Weights::stored_block(const Matrix& matrix, Range depth, Range panels) const {
  WeightBlock block = unscaled_block(matrix, depth, panels, nullptr);
  for (int at = 0; at < scaled_count_; ++at) {
    (at == scaled_count_ - 1 ? block.scales : block.zeros) =
        adjustments_[at].factors->lines(matrix.factors[at], groups_of(depth), panels, nullptr);
  }
  return block;
}

int64_t Weights::panels_in_place() const {
  int64_t panels = codes_->panels_in_place();
  for (int at = 0; at < scaled_count_; ++at) {
    panels = std::min(panels, adjustments_[at].factors->panels_in_place());
  }
  return panels;
}

FactorTypes Weights::factor_types() const {
  FactorTypes types;
  for (int at = 0; at < scaled_count_; ++at) {
    (at == scaled_count_ - 1 ? types.scales : types.zeros) =
        adjustments_[at].factors->format().type;
  }
  return types;
}

WeightBlock Weights::block(const Matrix& matrix, Range depth, Range panels,
                           std::byte* scratch) const {
  WeightBlock block = unscaled_block(matrix, depth, panels,
                                     scratch + 3 * factor_bytes(depth.size(), panels.size()));
  if (scaled_count_ > 1) block.zeros = factors(0, matrix, depth, panels, scratch, 1);
  if (scaled_count_ > 0) {
    block.scales = factors(scaled_count_ - 1, matrix, depth, panels, scratch, 0);
  }
  return block;
}

void Weights::widen(std::byte* wide, const Matrix& matrix, Range depth, Range panels,
                    LinesAhead ahead, std::byte* scratch) const {
  WeightBlock read = block(matrix, depth, panels, scratch);
  read.ahead = ahead;
  widen_codes_(wide, read);
  for (int at = scaled_count_; at < std::ssize(adjustments_); ++at) {
    if (adjustments_[at].factors) read.scales = factors(at, matrix, depth, panels, scratch, 0);
    adjust(adjustments_[at].operation, wide, read);
  }
}

}  // namespace hlite
