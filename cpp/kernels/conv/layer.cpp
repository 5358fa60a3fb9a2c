#include "kernels/conv/layer.h"

#include <algorithm>
#include <span>

#include "kernels/contraction/contraction.h"
#include "kernels/contraction/depthwise.h"
#include "kernels/contraction/tile_plan.h"

namespace hlite {
namespace {

constexpr int64_t kWidth = sizeof(float);
constexpr int64_t kLargestSide = 1 << 20;  // So that no count of bytes overflows.
constexpr int64_t kGroupPixels = 120, kPixelsInWholeTiles = 24;
constexpr int64_t kMostPrefetches = 256;

}  // namespace

Image input_of_chain(const View& input) {
  require(input.type == Type::f32 && input.rank() == 4 && input.size() > 0 &&
              input.is_contiguous() && std::ranges::max(input.dims) <= kLargestSide,
          "a chain's input is no dense image");
  return {input.dims[1], input.dims[2], input.dims[3]};
}

Image result_of(const plan::Layer& layer, Image input) {
  const auto& [kernel, height, width, window, epilogue] = layer;
  const bool is_depthwise = kernel.rank() == 3;
  require(kernel.type == Type::f32 && (is_depthwise || kernel.rank() == 4) && kernel.size() > 0 &&
              kernel.dims[2] == input.channels && (!is_depthwise || kernel.strides[2] == 1) &&
              std::max(kernel.dims[0], kernel.dims[1]) <= Layer::kMostTaps &&
              kernel.size() / kernel.dims.back() <= Layer::kMostTerms,
          "a layer's kernel does not fit it");
  require(window.size() == 2 && std::min(height, width) > 0 &&
              std::max({height, width, kernel.dims.back()}) <= kLargestSide,
          "a layer has the wrong size");
  for (const auto& [stride, padding, input_dilation, tap_dilation] : window) {
    require(stride > 0 && stride <= Layer::kMostTaps && padding >= 0 &&
                padding <= Layer::kMostTaps && input_dilation == 1 && tap_dilation == 1,
            "a layer's window is not a plain one");
  }
  return {height, width, kernel.dims.back()};
}

void check_output_of_chain(const View& out, const View& input, Image result) {
  const std::vector dims{input.dims[0], result.height, result.width, result.channels};
  require(out.type == Type::f32 && out.is_contiguous() && out.dims == dims,
          "a chain's output does not fit it");
}

int64_t padded_length(const plan::Layer& layer, int axis, int64_t length) {
  const plan::SpatialAxis& window = layer.window[axis];
  const int64_t last_window = ((axis == 0 ? layer.height : layer.width) - 1) * window.stride;
  return std::max(last_window + layer.kernel.dims[axis], window.padding_low + length);
}

Layer::Layer(const plan::Layer& record, int64_t rows, Pitch input, Pitch out)
    : kernel_(record.kernel), out_pixel_bytes_(out.pixel) {
  const int64_t width = record.width;
  const ContractionAxes pixels{{rows, out.row, record.window[0].stride * input.row, 0},
                               {width, out.pixel, record.window[1].stride * input.pixel, 0}};
  ContractionAxes terms;
  for (int64_t axis = 0; axis < kernel_.rank() - 1; ++axis) {
    terms.push_back(
        {kernel_.dims[axis], 0, axis == 1 ? input.pixel : kWidth, kernel_.strides[axis] * kWidth});
  }
  terms_ = index_count(terms);
  const auto offsets_of = [](const ContractionAxes& axes, Side side) {
    std::vector<int64_t> offsets(index_count(axes));
    Walk(axes, side).fill(0, std::ssize(offsets), offsets.data());
    return offsets;
  };
  input_offsets_ = offsets_of(pixels, kLhs);
  out_offsets_ = offsets_of(pixels, kOut);
  row_terms_ = offsets_of({terms.begin() + 1, terms.end()}, kLhs);

  const int64_t unit = is_depthwise() && width <= kGroupPixels ? width : kPixelsInWholeTiles;
  const int64_t units = ceil_div(rows * width, unit);
  group_pixels_ = unit * ceil_div(units, ceil_div(units, kGroupPixels / unit));
  if (is_depthwise()) {
    tap_offsets_ = offsets_of(terms, kRhs);
    return;
  }
  is_unrollable_ =
      can_unroll(Walk({terms.begin() + 1, terms.end()}, kLhs), {0, std::ssize(row_terms_)}, kWidth);
  tile_ = tile_for_many_rows(ceil_div(features(), kLanes<float>));
  matrix_ = StridedMatrix(kWidth, Walk(terms, kRhs),
                          Walk({{features(), 0, 0, kernel_.strides[3] * kWidth}}, kRhs));
  if (const std::byte* fixed = fixed_contents(kernel_)) {
    fixed_ = pack_once(matrix_, Walk(), kWidth, panel_features(), fixed);
  }
}

int64_t Layer::panel_features_for(int64_t features) {
  return tile_for_many_rows(ceil_div(features, kLanes<float>)).vectors * kLanes<float>;
}

double Layer::part_nanoseconds() const {
  return 0.2 * out_offsets_.size() * (terms_ + 6) * ceil_div(features(), kLanes<float>);
}

const std::byte* Layer::prepare_weights(Frame& frame, std::byte* room) const {
  if (fixed_) return fixed_.get();
  if (is_depthwise()) return frame.data(kernel_);
  const double nanoseconds = 0.5 * matrix_.packing_cycles() * terms_ * tile_.vectors;
  frame.parallel_for(panels(), nanoseconds, [&](int64_t begin, int64_t end, int) {
    matrix_.pack({room + begin * panel_bytes(), panel_features(), panel_bytes()},
                 frame.data(kernel_), {0, terms_},
                 {begin * panel_features(), std::min(features(), end * panel_features())});
  });
  return room;
}

void Layer::run(const Part& part, const Finisher* finisher, int thread) const {
  const int64_t pixels = std::ssize(out_offsets_), columns = part.features.size();
  TileRow tiles{};
  tiles.lhs = part.inputs[0];
  tiles.lhs_depth = row_terms_.data();
  tiles.depth = terms_;
  tiles.is_unrollable = is_unrollable_;
  int64_t lhs_depth[kMostTerms];
  if (window_rows() > 1) {
    tiles.lhs_depth = lhs_depth;
    for (int64_t row = 0, term = 0; row < window_rows(); ++row) {
      const int64_t first =
          reinterpret_cast<intptr_t>(part.inputs[row]) - reinterpret_cast<intptr_t>(tiles.lhs);
      for (const int64_t offset : row_terms_) lhs_depth[term++] = first + offset;
    }
  }
  tiles.rhs = part.weights + part.features.begin * kWidth * (is_depthwise() ? 1 : terms_);
  tiles.rhs_depth_stride = tile_.vectors * kVectorBytes;
  tiles.rhs_panel_stride = panel_bytes();
  tiles.out = part.out;
  tiles.columns = columns;
  tiles.is_out_cached = finisher && finisher->is_moved();
  tiles.out_ahead =
      out_ahead_for(terms_ * kBlocking.tile_rows[1], kBlocking.tile_rows[1], out_pixel_bytes_);

  const std::byte* places[kMostPrefetches];
  Prefetches next_weights{};
  tiles.prefetches = &next_weights;
  if (!is_depthwise() && part.features.end < features()) {
    const int64_t bytes = columns * terms_ * kWidth;
    next_weights = spread(places, locate_stretches(tiles.rhs + bytes, 1, 0, bytes, places),
                          pixels / tile_.rows * columns / panel_features() * terms_);
  }
  for (int64_t begin = 0; begin < pixels; begin += group_pixels_) {
    const int64_t count = std::min(group_pixels_, pixels - begin);
    tiles.lhs_rows = &input_offsets_[begin];
    tiles.out_rows = &out_offsets_[begin];
    const Finisher::Rows sums{part.out, columns, std::span(tiles.out_rows, count),
                              out_pixel_bytes_};
    finish_around<kGroupPixels>(finisher, sums, [&](const TileStages* stages) {
      tiles.stages = stages;
      if (is_depthwise()) {
        return multiply_depthwise(tiles, tap_offsets_.data(), count, kernel_.dims[1]);
      }
      multiply_rows(*microkernels_for(Type::f32, Words::single), tiles, count, tile_, kWidth);
    });
    if (finisher) finisher->run_tail(sums, thread);
  }
}

}  // namespace hlite
