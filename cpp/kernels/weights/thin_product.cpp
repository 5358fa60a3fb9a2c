#include "kernels/weights/thin_product.h"

#include <algorithm>

namespace hlite {
namespace {

using Order = PanelArray::Order;

constexpr int64_t kCachedBytes = 16 << 10;    // A block that is read again from the L1 cache.
constexpr int64_t kSharedBytes = 32 << 10;    // One that several tiles of rows read in place.
constexpr int64_t kStreamedBytes = 64 << 10;  // One that is read once. The next waits in L2.
constexpr int64_t kBandDepth = 16;            // Rows of a matrix that are followed side by side.
constexpr int64_t kShortestFusedGroup = 8;
constexpr int64_t kBlocksBetweenStops = 256;
constexpr int64_t kSmallWeightsBytes = 256 << 10;
constexpr double kCyclesPerNanosecond = 3, kStreamedBytesPerCycle = 6;

}  // namespace

ThinProduct::ThinProduct(const Weights& weights, int64_t rows)
    : weights_(weights),
      rows_(rows),
      row_tiles_(ceil_div(rows, kTallestTile)),
      tile_panels_(tile_panels(rows)) {
  const PanelArray& codes = weights.codes();
  const int64_t panels = ceil_div(weights.columns(), kPanelColumns);
  // Only a copy has a whole last panel.
  const int64_t readable = codes.order() == Order::other ? panels : codes.panels_in_place();
  if (weights.are_singles()) {
    direct_panels_ = readable;
  } else if (weights.needs_only_scaling() && weights.group_length() >= kShortestFusedGroup) {
    fused_ = fused_loop_for(codes.format(), weights.scaling(), rows);
    if (fused_) direct_panels_ = readable - readable % tile_panels_;
  }
  if (direct_panels_ > 0) {
    direct_ = choose_blocking(false);
    scratch_bytes_ = weights.scratch_bytes(direct_.depth, direct_.panels);
  }
  if (direct_panels_ < panels) {
    widened_ = choose_blocking(true);
    scratch_bytes_ =
        std::max(scratch_bytes_, weights.scratch_bytes(widened_.depth, widened_.panels) +
                                     widened_.depth * widened_.panels * kWideLineBytes);
  }

  const double bytes = 1.0 * weights.depth() * codes.format().line_bytes() / kPanelColumns;
  const double computing =
      std::max(1.0, weights.widening_cycles() + 0.5 * rows) * weights.depth() / kLanes<float>;
  const bool is_small = bytes * weights.columns() * weights.batches() <= kSmallWeightsBytes;
  nanoseconds_a_column_ =
      std::max(computing, is_small ? 0 : bytes / kStreamedBytesPerCycle) / kCyclesPerNanosecond;
}

ThinProduct::Blocking ThinProduct::choose_blocking(bool widens) const {
  const Order order = weights_.codes().order();
  const int64_t depth = weights_.depth();
  const int64_t line_bytes = widens ? kWideLineBytes : weights_.codes().format().line_bytes();
  const int64_t bytes = widens || order == Order::other ? kCachedBytes
                        : row_tiles_ > 1                ? kSharedBytes
                                                        : kStreamedBytes;
  const int64_t lines = bytes / line_bytes;
  const auto whole_tiles = [&](int64_t panels) {
    return std::max(tile_panels_, panels - panels % tile_panels_);
  };
  if (order == Order::rows) return {kBandDepth, whole_tiles(lines / kBandDepth)};
  const int64_t blocks = ceil_div(depth * tile_panels_, lines);
  if (blocks == 1) return {depth, whole_tiles(lines / depth)};
  return {round_up(ceil_div(depth, blocks), 32), tile_panels_};
}

int64_t ThinProduct::unit_columns(int threads) const {
  const int64_t tile_columns = tile_panels_ * kPanelColumns;
  if (weights_.codes().order() != Order::rows) return tile_columns;
  // The longer the pieces of the rows, the faster they arrive.
  const int64_t widest = (direct_panels_ > 0 ? direct_ : widened_).panels * kPanelColumns;
  const int64_t units =
      round_up(ceil_div(weights_.columns(), widest), ceil_div(threads, weights_.batches()));
  return round_up(ceil_div(weights_.columns(), units), tile_columns);
}

void ThinProduct::run(Context& context, const Arrays& arrays, Range columns, int64_t last_column,
                      std::byte* scratch) const {
  const int64_t depth = weights_.depth(), end = ceil_div(columns.end, kPanelColumns);
  const int64_t last_panel = ceil_div(last_column, kPanelColumns);
  int64_t blocks = 0;
  for (Range panels{0, columns.begin / kPanelColumns}; panels.end < end;) {
    const bool widens = panels.end >= direct_panels_;
    const Blocking most = widens ? widened_ : direct_;
    panels = {panels.end, std::min({panels.end + most.panels, end, widens ? end : direct_panels_})};
    for (int64_t step = 0; step < depth; step += most.depth) {
      const Block block{{step, std::min(depth, step + most.depth)}, panels};
      multiply_block(arrays, block, widens, ahead_of(arrays, block, last_panel), scratch);
      if (++blocks % kBlocksBetweenStops == 0) context.check_stop();
    }
  }
}

LinesAhead ThinProduct::ahead_of(const Arrays& arrays, Block block, int64_t last_panel) const {
  const PanelArray& codes = weights_.codes();
  const auto at = [&](int64_t step, int64_t panel) {
    if (panel >= last_panel) return LinesAhead{};
    return LinesAhead{codes.addresses(arrays.weights.codes, step, panel), last_panel - panel};
  };
  if (block.depth.end < weights_.depth()) return at(block.depth.end, block.panels.begin);
  // A single pass through whole panels need only be one tile ahead.
  const bool is_one_pass = codes.order() == Order::panels && block.depth.begin == 0 &&
                           (fused_ || (weights_.are_singles() && row_tiles_ == 1));
  return at(0, is_one_pass ? block.panels.begin + tile_panels_ : block.panels.end);
}

void ThinProduct::multiply_block(const Arrays& arrays, Block block, bool widens, LinesAhead ahead,
                                 std::byte* scratch) const {
  const auto [depth, panels] = block;
  const int64_t first_column = panels.begin * kPanelColumns;
  RowTile tile{.rows = arrays.rows + depth.begin,
               .row_stride = weights_.depth(),
               .out = arrays.out + first_column,
               .out_stride = weights_.columns(),
               .columns = weights_.columns() - first_column,
               .longest_chain = rows_ <= kMostFusedRows ? 64 : 128,
               .accumulate = depth.begin > 0};

  // Each pass through the block asks for its share of the next, if that lies in one piece.
  const int64_t passes = row_tiles_ + widens, stride = ahead.lines.step_stride;
  const bool shares = passes > 1 && stride > 0 && stride <= kWideLineBytes;
  if (shares) ahead.lines.step_stride = ceil_div(stride, passes);
  const auto next_share = [&] {
    const LinesAhead share = ahead;
    if (shares) ahead.lines.first += depth.size() * ahead.lines.step_stride;
    if (!shares) ahead.panels = 0;
    return share;
  };

  WeightBlock read{};
  if (widens) {
    read.codes = {scratch, kWideLineBytes, depth.size() * kWideLineBytes};
    read.depth = depth.size();
    read.panels = panels.size();
    weights_.widen(scratch, arrays.weights, depth, panels, next_share(),
                   scratch + read.panels * read.codes.panel_stride);
  } else {
    read = weights_.block(arrays.weights, depth, panels, scratch);
  }
  if (fused_ && !widens) {
    read.ahead = ahead;
    return fused_(tile, read);
  }
  for (int64_t left = rows_, tiles = row_tiles_; tiles > 0; --tiles) {
    const int64_t height = tiles == 1 ? left : ceil_div(left, tiles);
    read.ahead = next_share();
    multiply_singles(height, tile, read);
    if ((left -= height) == 0) break;
    tile.rows += height * tile.row_stride;
    tile.out += height * tile.out_stride;
  }
}

}  // namespace hlite
