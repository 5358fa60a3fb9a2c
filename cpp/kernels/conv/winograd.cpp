#include "kernels/conv/winograd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <span>
#include <utility>

#include "kernels/contraction/contraction.h"
#include "kernels/contraction/microkernel.h"

namespace hlite {
namespace {

using winograd::kTerms;
using winograd::Terms;

constexpr int64_t kWidth = sizeof(float);
constexpr int kPanelVectors = kBlocking.tile_rows[3] >= 6 ? 4 : 2;
constexpr int64_t kTileHeight = kBlocking.tile_rows[kPanelVectors - 1];
constexpr int64_t kPanelFeatures = kPanelVectors * kLanes<float>;
constexpr int64_t kPanelRowBytes = kPanelFeatures * kWidth;
constexpr int64_t kTaskFeatures = 64, kTaskPanels = kTaskFeatures / kPanelFeatures;

// Longer runs of additions would have more error than those of the plain way.
constexpr int64_t kDeepestBlock = 128;
constexpr int64_t kMostChannels = 4096;

// Transformed filters up to this size stay in the L2 cache, beside the terms of a few tiles. Larger
// ones are streamed, for more tiles at a time.
constexpr int64_t kCachedFilterBytes = 300 << 10;
constexpr int64_t kFewTiles = 24, kManyTiles = 66;
constexpr int64_t kMostTiles = kManyTiles + 2 * kTileHeight;  // Once rounded to register tiles.

// For each of a tile's multiply-adds of vectors there is half a cycle. These are for its
// transforms.
constexpr double kPatchCycles = 40, kSumCycles = 45, kFilterCycles = 150, kCopyCycles = 30;
constexpr double kStreamedRows = 12;  // Reading filters from memory takes as long as these tiles.
constexpr double kLeastGain = 1.1;

constexpr auto kConsecutive = [] {
  std::array<int64_t, kDeepestBlock> offsets{};
  for (int64_t at = 0; at < kDeepestBlock; ++at) offsets[at] = at * kWidth;
  return offsets;
}();
alignas(64) constexpr std::byte kZeros[kMostChannels * kWidth] = {};

// Terms that lie an odd number of cache lines apart fall into different sets.
int64_t term_stride(int64_t bytes) {
  return (ceil_div(bytes, kCacheLineBytes) | 1) * kCacheLineBytes;
}

bool is_worthwhile(const ConvolutionShape& shape) {
  const auto& dims = shape.out.dims;
  const double channels = shape.input.dims[2], vectors = ceil_div(dims[2], kLanes<float>);
  const double tiles = 1.0 * dims[1] * ceil_div(dims[3], 2) * ceil_div(dims[4], 2);
  const double channel_vectors = ceil_div(shape.input.dims[2], kLanes<float>);
  const double plain = 0.5 * 9 * dims[1] * dims[3] * dims[4] * channels * vectors;
  double cycles = 0.5 * kTerms * std::max(tiles, kStreamedRows) * (channels + 6) * vectors +
                  tiles * (kPatchCycles * channel_vectors + kSumCycles * vectors);
  if (shape.input.strides[2] != 1) cycles += tiles * kCopyCycles * channel_vectors;
  if (shape.out.strides[2] != 1) cycles += tiles * kCopyCycles * vectors;
  if (!fixed_contents(shape.kernel)) {
    cycles += (shape.kernel.strides[1] == 1 ? 1 : 2) * kFilterCycles * channels * vectors;
  }
  return kLeastGain * cycles < plain;
}

}  // namespace

// A task is a group of tiles and some features. A thread keeps the last group that it transformed.
struct Winograd::Run {
  Context& context;
  Operands operands;  // rhs is the transformed filters.
  const Finisher* finisher;
  int64_t groups, blocks;
  int64_t* transformed_groups;  // For each thread, a cache line apart.
};

std::unique_ptr<Winograd> Winograd::of(const ConvolutionShape& shape) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.stride == 1 && axis.input_dilation == 1 && axis.tap_dilation == 1;
  };
  const auto& kernel = shape.kernel.dims;
  if (shape.out.type != Type::f32 || shape.window.size() != 2 || kernel[0] != 1 || kernel[3] != 3 ||
      kernel[4] != 3 || std::max(kernel[1], kernel[2]) > kMostChannels ||
      shape.input.dims[3] > shape.out.dims[3] + 2 || shape.input.dims[4] > shape.out.dims[4] + 2 ||
      shape.input.size() == 0 || !std::ranges::all_of(shape.window, is_plain) ||
      !is_worthwhile(shape)) {
    return nullptr;
  }
  std::unique_ptr<Winograd> winograd(new Winograd(shape));
  const std::byte* fixed = winograd->fixed_filters_.get();
  if (fixed != nullptr && fixed[winograd->filter_bytes_] == std::byte{0}) return nullptr;
  return winograd;
}

Winograd::Image Winograd::image_of(const View& view, bool is_written) {
  const auto& dims = view.dims;
  const std::vector<int64_t> dense{0, dims[2] * dims[3] * dims[4], 1, dims[2] * dims[4], dims[2]};
  const auto& strides = view.strides[2] == 1 ? view.strides : dense;
  Image image{dims[3], dims[4], strides[1] * kWidth, strides[3] * kWidth, strides[4] * kWidth, {}};
  image.spacing = std::gcd(std::gcd(image.batch_stride, image.row_stride), image.column_stride);
  if (view.strides[2] != 1) {
    image.copy.emplace(kWidth, dims, is_written ? view.strides : dense,
                       is_written ? dense : view.strides);
    image.copy_bytes = round_up(view.size() * kWidth, kCacheLineBytes);
  }
  return image;
}

Winograd::Winograd(const ConvolutionShape& shape)
    : channels_(shape.input.dims[2]),
      features_(shape.out.dims[2]),
      panels_(ceil_div(features_, kPanelFeatures)),
      tile_rows_(ceil_div(shape.out.dims[3], 2)),
      tile_columns_(ceil_div(shape.out.dims[4], 2)),
      tiles_(shape.out.dims[1] * tile_rows_ * tile_columns_),
      padding_{shape.window[0].padding_low, shape.window[1].padding_low},
      input_(image_of(shape.input, false)),
      out_(image_of(shape.out, true)),
      filter_bytes_(ceil_div(panels_, kTaskPanels) * kTerms *
                    term_stride(kTaskPanels * channels_ * kPanelRowBytes)) {
  const View& kernel = shape.kernel;
  std::vector<int64_t> strides = kernel.strides;
  if (strides[1] != 1) {
    strides = {0, 1, features_, 3 * channels_ * features_, channels_ * features_};
    filter_copy_.emplace(kWidth, kernel.dims, strides, kernel.strides);
    filter_copy_bytes_ = kernel.size() * kWidth;
  }
  filters_ = {
      nullptr, {strides[3] * kWidth, strides[4] * kWidth}, strides[2] * kWidth, channels_, 0};

  const std::byte* fixed = fixed_contents(kernel);
  if (fixed == nullptr) return;
  PackedKey key{"winograd", {fixed}, kernel.strides, filter_bytes_ + 1};
  key.layout.insert(key.layout.end(), {channels_, features_, kPanelFeatures});
  fixed_filters_ = packed_once(key, [&](std::byte* terms) {
    Context context;
    std::fill_n(terms, filter_bytes_, std::byte{0});
    const bool is_usable =
        prepare_filters(context, fixed, terms, context.shared_scratch(filter_copy_bytes_));
    terms[filter_bytes_] = std::byte{is_usable};
  });
}

// The filters lie as [task's features, term, panel, channel, feature], so each task reads one run.
int64_t Winograd::filter_offset(int64_t term, int64_t panel) const {
  const int64_t panel_bytes = channels_ * kPanelRowBytes;
  return (panel / kTaskPanels * kTerms + term) * term_stride(kTaskPanels * panel_bytes) +
         panel % kTaskPanels * panel_bytes;
}

bool Winograd::prepare_filters(Context& context, const std::byte* kernel, std::byte* terms,
                               std::byte* copy) const {
  if (filter_copy_) {
    filter_copy_->run(context, copy, kernel);
    kernel = copy;
  }
  std::atomic<bool> is_usable = true;
  const auto transform_panels = [&](int64_t begin, int64_t end, int) {
    for (int64_t panel = begin; panel < end; ++panel) {
      winograd::Filters filters = filters_;
      filters.first = kernel + panel * kPanelRowBytes;
      filters.features = std::min(kPanelFeatures, features_ - panel * kPanelFeatures);
      const Terms target{terms + filter_offset(0, panel), filter_offset(1, 0), kPanelRowBytes};
      if (!transform_filters(filters, target)) is_usable = false;
    }
  };
  context.parallel_for(panels_, kFilterCycles / 3 * kPanelVectors * channels_, transform_panels);
  return is_usable;
}

// A thread widens all the weights of one line's features, and transforms them while in its cache.
bool Winograd::prepare_filters(Context& context, const LineSource& lines, std::byte* terms) const {
  constexpr int64_t kLineBytes = kLineColumns * kWidth, kStepsAtOnce = 512;
  constexpr int64_t kFeaturesAtOnce = std::min(kLineColumns, kPanelFeatures);
  const int64_t depth = 9 * channels_;
  winograd::Filters filters = filters_;
  for (int64_t* stride :
       {&filters.tap_strides[0], &filters.tap_strides[1], &filters.channel_stride}) {
    *stride = *stride / features_ * kLineColumns;
  }
  std::atomic<bool> is_usable = true;
  const auto transform_line = [&](Range features, std::byte* wide) {
    for (int64_t step = 0; step < depth; step += kStepsAtOnce) {
      lines.read(0, {step, std::min(depth, step + kStepsAtOnce)}, features,
                 wide + step * kLineBytes);
    }
    for (int64_t first = features.begin; first < features.end; first += kFeaturesAtOnce) {
      winograd::Filters some = filters;
      some.first = wide + (first - features.begin) * kWidth;
      some.features = std::min(kFeaturesAtOnce, features.end - first);
      const int64_t offset =
          filter_offset(0, first / kPanelFeatures) + first % kPanelFeatures * kWidth;
      if (!transform_filters(some, {terms + offset, filter_offset(1, 0), kPanelRowBytes})) {
        is_usable = false;
      }
    }
  };
  context.parallel_for(ceil_div(features_, kLineColumns),
                       kFilterCycles / 3 * kLineColumns / kLanes<float> * channels_,
                       [&](int64_t begin, int64_t end, int thread) {
                         for (int64_t first = begin * kLineColumns; first < end * kLineColumns;
                              first += kLineColumns) {
                           transform_line({first, std::min(features_, first + kLineColumns)},
                                          context.scratch(thread, depth * kLineBytes));
                         }
                       });
  return is_usable;
}

bool Winograd::try_run(Context& context, Operands operands, const Finisher* finisher,
                       const LineSource* lines) const {
  const int threads = context.threads();
  const int64_t table_bytes = threads * kCacheLineBytes;
  std::byte* table =
      context.shared_scratch(table_bytes + input_.copy_bytes + out_.copy_bytes +
                             (fixed_filters_ ? 0 : filter_bytes_ + filter_copy_bytes_));
  std::byte *input = table + table_bytes, *out = input + input_.copy_bytes,
            *filters = out + out_.copy_bytes;
  if (!fixed_filters_ &&
      !(lines ? prepare_filters(context, *lines, filters)
              : prepare_filters(context, operands.rhs, filters, filters + filter_bytes_))) {
    return false;
  }
  if (input_.copy) input_.copy->run(context, input, operands.lhs);
  std::fill_n(table, table_bytes, std::byte{0xFF});

  const bool finishes_tiles = finisher && !finisher->has_tail() && !out_.copy;
  const int64_t blocks = ceil_div(panels_, kTaskPanels);
  int64_t groups = ceil_div(tiles_, filter_bytes_ <= kCachedFilterBytes ? kFewTiles : kManyTiles);
  while (groups * blocks % threads != 0 && groups * blocks < 8 * threads &&
         (groups + 1) * kTileHeight <= tiles_) {
    ++groups;
  }
  const Run run{context,
                {out_.copy ? out : operands.out, input_.copy ? input : operands.lhs,
                 fixed_filters_ ? fixed_filters_.get() : filters},
                finishes_tiles ? finisher : nullptr,
                groups,
                blocks,
                reinterpret_cast<int64_t*>(table)};
  std::atomic<bool> is_finite = true;
  const double nanoseconds = 0.2 * kTerms * tiles_ * channels_ * panels_ * kPanelVectors;
  context.parallel_for(groups * blocks, nanoseconds / (groups * blocks),
                       [&](int64_t begin, int64_t end, int thread) {
                         for (int64_t task = begin; task < end && is_finite; ++task) {
                           if (!run_task(run, task, thread)) is_finite = false;
                         }
                       });
  if (!is_finite) return false;
  if (out_.copy) out_.copy->run(context, operands.out, out);
  if (finisher && !finishes_tiles) finisher->finish_all();
  return true;
}

bool Winograd::run_task(const Run& run, int64_t task, int thread) const {
  // Whole register tiles, as far as that goes.
  const int64_t group = task / run.blocks, units = ceil_div(tiles_, kTileHeight);
  const Range share = share_of(units, run.groups, group);
  const Range tiles{share.begin * kTileHeight, std::min(tiles_, share.end * kTileHeight)};
  const int64_t most_tiles = ceil_div(units, run.groups) * kTileHeight;
  const int64_t first_panel = task % run.blocks * kTaskPanels;

  const int64_t patch_row = round_up(channels_ * kWidth, kCacheLineBytes);
  Terms patches{nullptr, term_stride(most_tiles * patch_row), patch_row};
  Terms sums{nullptr, term_stride(most_tiles * kTaskFeatures * kWidth), kTaskFeatures * kWidth};
  patches.first = run.context.scratch(thread, kTerms * (patches.term_stride + sums.term_stride));
  sums.first = patches.first + kTerms * patches.term_stride;

  int64_t& transformed = run.transformed_groups[thread * kCacheLineBytes / sizeof(int64_t)];
  if (std::exchange(transformed, group) != group) transform_input(run, tiles, patches);
  const Range features{first_panel * kPanelFeatures,
                       std::min(features_, first_panel * kPanelFeatures + kTaskFeatures)};
  multiply(run, tiles.size(), features, patches, sums);
  return store_output(run, tiles, features, sums);
}

// Calls visit(batch, row, column) with the first pixel of each tile.
template <class Visit>
void Winograd::for_each_tile(Range tiles, Visit visit) const {
  int64_t column = tiles.begin % tile_columns_, row = tiles.begin / tile_columns_ % tile_rows_,
          batch = tiles.begin / tile_columns_ / tile_rows_;
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    visit(batch, 2 * row, 2 * column);
    if (++column < tile_columns_) continue;
    column = 0;
    if (++row == tile_rows_) row = 0, ++batch;
  }
}

void Winograd::transform_input(const Run& run, Range tiles, Terms patches) const {
  for_each_tile(tiles, [&](int64_t batch, int64_t top, int64_t left) {
    const std::byte* pixels[kTerms];
#pragma GCC unroll 16
    for (int at = 0; at < kTerms; ++at) {
      const int64_t row = top + at / 4 - padding_[0], column = left + at % 4 - padding_[1];
      const bool is_inside =
          row >= 0 && row < input_.height && column >= 0 && column < input_.width;
      pixels[at] = is_inside ? run.operands.lhs + input_.offset(batch, row, column) : kZeros;
    }
    winograd::transform_patch(pixels, channels_, patches.first, patches.term_stride);
    patches.first += patches.row_stride;
  });
}

void Winograd::multiply(const Run& run, int64_t tiles, Range features, Terms patches,
                        Terms sums) const {
  const Microkernels& microkernels = *microkernels_for(Type::f32, Words::single);
  int64_t lhs_rows[kMostTiles], out_rows[kMostTiles];
  fill_progression(0, patches.row_stride, tiles, lhs_rows);
  fill_progression(0, sums.row_stride, tiles, out_rows);
  TileRow product{};
  product.is_out_cached = true;
  product.lhs_rows = lhs_rows;
  product.out_rows = out_rows;
  product.lhs_depth = kConsecutive.data();
  product.rhs_depth_stride = kPanelRowBytes;
  product.rhs_panel_stride = channels_ * kPanelRowBytes;
  product.columns = round_up(features.size(), kLanes<float>);

  const int64_t panels = ceil_div(features.size(), kPanelFeatures);
  const int64_t block = ceil_div(channels_, ceil_div(channels_, kDeepestBlock));
  const bool streams = filter_bytes_ > kCachedFilterBytes;
  for (int64_t term = 0; term < kTerms; ++term) {
    const std::byte* filters =
        run.operands.rhs + filter_offset(term, features.begin / kPanelFeatures);
    for (int64_t channel = 0; channel < channels_; channel += block) {
      product.depth = std::min(block, channels_ - channel);
      product.is_unrollable = product.depth % kUnrolledSteps == 0;
      product.accumulate = channel > 0;
      const std::byte* rhs = filters + channel * kPanelRowBytes;

      const bool is_last = channel + block >= channels_;
      const std::byte* places[kDeepestBlock * kTaskFeatures * kWidth / Prefetches::kBytes];
      const int64_t count = locate_stretches(
          is_last ? filters + filter_offset(1, 0) : rhs + block * kPanelRowBytes,
          streams ? panels : 0, product.rhs_panel_stride, block * kPanelRowBytes, places);
      Prefetches next =
          spread(places, count, ceil_div(tiles, kTileHeight) * panels * product.depth);
      product.prefetches = &next;
      product.lhs = patches.first + term * patches.term_stride + channel * kWidth;
      product.rhs = rhs;
      product.out = sums.first + term * sums.term_stride;
      multiply_rows(microkernels, product, tiles, {kTileHeight, kPanelVectors}, kWidth);
    }
  }
}

bool Winograd::store_output(const Run& run, Range tiles, Range features, Terms sums) const {
  constexpr int64_t kMostPixels = 4 * kMostTiles;
  int64_t offsets[kMostPixels], count = 0;
  for_each_tile(tiles, [&](int64_t batch, int64_t top, int64_t left) {
    for (const int64_t row : {std::min(top + 1, out_.height - 1), top}) {
      for (const int64_t column : {std::min(left + 1, out_.width - 1), left}) {
        offsets[count++] = out_.offset(batch, row, column);
      }
    }
  });
  Finisher::Rows rows{run.operands.out + features.begin * kWidth, features.size(),
                      std::span(offsets, count), out_.spacing};
  TileStages stages;
  float row_values[kMostStages * kMostPixels];
  const bool are_stages_in_tiles = run.finisher && run.finisher->describe(rows, stages, row_values);
  if (!winograd::transform_sums(sums, tiles.size(), features.size(), rows.first, offsets,
                                are_stages_in_tiles ? &stages : nullptr)) {
    return false;
  }
  if (run.finisher && !are_stages_in_tiles) {
    std::sort(offsets, offsets + count);
    rows.offsets = std::span(offsets, std::unique(offsets, offsets + count));
    run.finisher->run_stages(rows);
  }
  return true;
}

}  // namespace hlite
