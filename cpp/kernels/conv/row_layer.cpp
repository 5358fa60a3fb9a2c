#include "kernels/conv/row_layer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/contraction/contraction.h"
#include "kernels/contraction/depthwise.h"
#include "kernels/contraction/microkernel.h"

namespace hlite {
namespace {

constexpr int64_t kWidth = sizeof(float);
constexpr int64_t kGroupPixels = 120;

}  // namespace

RowLayer::RowLayer(View kernel, int64_t width, int64_t stride)
    : kernel_(std::move(kernel)), width_(width), stride_(stride) {
  ContractionAxes terms;
  for (int64_t axis = 0; axis < kernel_.rank() - 1; ++axis) {
    terms.push_back({kernel_.dims[axis], 0, 0, kernel_.strides[axis] * kWidth});
  }
  const Walk depth(terms, kRhs);
  terms_ = depth.size();
  if (is_depthwise()) {
    tap_offsets_.resize(terms_);
    depth.fill(0, terms_, tap_offsets_.data());
    return;
  }
  tile_ = tile_for_many_rows(ceil_div(features(), kLanes<float>));
  matrix_ =
      StridedMatrix(kWidth, depth, Walk({{features(), 0, 0, kernel_.strides[3] * kWidth}}, kRhs));
  if (const std::byte* fixed = fixed_contents(kernel_)) {
    fixed_ = pack_once(matrix_, Walk(), kWidth, tile_.vectors * kLanes<float>, fixed);
  }
}

double RowLayer::row_nanoseconds() const {
  return 0.2 * width_ * (terms_ + 6) * ceil_div(features(), kLanes<float>);
}

int64_t RowLayer::packed_bytes() const {
  return ceil_div(features(), tile_.vectors * kLanes<float>) * panel_bytes();
}

const std::byte* RowLayer::prepare_weights(const Frame& frame, std::byte* room) const {
  if (fixed_) return fixed_.get();
  if (is_depthwise()) return frame.data(kernel_);
  matrix_.pack({room, tile_.vectors * kLanes<float>, panel_bytes()}, frame.data(kernel_),
               {0, terms_}, {0, features()});
  return room;
}

void RowLayer::run(const std::byte* const* inputs, const std::byte* weights, std::byte* out,
                   const Finisher& finisher, int thread) const {
  const int64_t pixel_bytes = channels() * kWidth, out_pixel_bytes = features() * kWidth;
  const int64_t row_terms = terms_ / window_rows(), step = is_depthwise() ? pixel_bytes : kWidth;
  int64_t lhs_depth[kMostTerms], lhs_rows[kGroupPixels], out_rows[kGroupPixels];
  for (int64_t row = 0; row < window_rows(); ++row) {
    const int64_t first =
        reinterpret_cast<intptr_t>(inputs[row]) - reinterpret_cast<intptr_t>(inputs[0]);
    fill_progression(first, step, row_terms, lhs_depth + row * row_terms);
  }
  const int64_t groups = ceil_div(width_, kGroupPixels);
  fill_progression(0, stride_ * pixel_bytes, ceil_div(width_, groups), lhs_rows);
  fill_progression(0, out_pixel_bytes, ceil_div(width_, groups), out_rows);

  Prefetches none{};
  TileRow tiles{};
  tiles.lhs_rows = lhs_rows;
  tiles.lhs_depth = lhs_depth;
  tiles.depth = terms_;
  tiles.rhs = weights;
  tiles.rhs_depth_stride = tile_.vectors * kVectorBytes;
  tiles.rhs_panel_stride = panel_bytes();
  tiles.out_rows = out_rows;
  tiles.columns = features();
  tiles.prefetches = &none;
  tiles.is_out_cached = finisher.is_moved();
  tiles.out_ahead =
      out_ahead_for(terms_ * kBlocking.tile_rows[1], kBlocking.tile_rows[1], out_pixel_bytes);
  for (int64_t group = 0; group < groups; ++group) {
    const Range pixels = share_of(width_, groups, group);
    tiles.lhs = inputs[0] + pixels.begin * stride_ * pixel_bytes;
    tiles.out = out + pixels.begin * out_pixel_bytes;
    const Finisher::Rows sums{tiles.out, features(), std::span(out_rows, pixels.size()),
                              out_pixel_bytes};
    finish_around<kGroupPixels>(&finisher, sums, [&](const TileStages* stages) {
      tiles.stages = stages;
      if (is_depthwise()) return multiply_depthwise(tiles, tap_offsets_.data(), pixels.size());
      multiply_rows(*microkernels_for(Type::f32, Words::single), tiles, pixels.size(), tile_,
                    kWidth);
    });
    finisher.run_tail(sums, thread);
  }
}

}  // namespace hlite
