#include "kernels/weights/thin_product.h"

#include <algorithm>

namespace hlite {
namespace {

using Order = PanelArray::Order;

// The sizes of blocks.
constexpr int64_t kCopiedBytes = 16 << 10;    // A copy, which is read from the L1 cache.
constexpr int64_t kSharedBytes = 32 << 10;    // Several tiles of rows read it in place.
constexpr int64_t kStreamedBytes = 64 << 10;  // It is read once, while the next waits in L2.
constexpr int64_t kLargeBytes = 128 << 10;    // Many rows read it from L2.

constexpr int64_t kFollowedRows = 8, kCacheWayBytes = 4096;
constexpr int64_t kBandBytes = 20 << 10;
constexpr int64_t kShortestFusedGroup = 8;
constexpr int64_t kBlocksBetweenStops = 256;
constexpr int64_t kSmallWeightsBytes = 256 << 10;
constexpr double kCyclesPerNanosecond = 3, kStreamedBytesPerCycle = 6;

FusedLoops choose_fused_loops(const Weights& weights, int64_t rows) {
  if (!weights.needs_only_scaling() || weights.group_length() < kShortestFusedGroup) return {};
  FusedLoops loops = fused_loops_for(weights.codes().format(), weights.scaling());
  if (loops.tallest == 0 && weights.scaling() == Scaling::none) {
    loops = fused_loops_for(weights.codes().format(), Scaling::scale);
  }
  // Four rows keep the multipliers busy while a line is widened again. Fewer do not.
  return rows <= (loops.tallest >= 4 ? kMostThinRows : loops.tallest) ? loops : FusedLoops{};
}

}  // namespace

ThinProduct::ThinProduct(const Weights& weights, int64_t rows)
    : weights_(weights),
      rows_(rows),
      fused_(choose_fused_loops(weights, rows)),
      tile_panels_(tile_panels(fused_.tallest > 0 ? 1 : rows)) {
  const PanelArray& codes = weights.codes();
  const int64_t panels = ceil_div(weights.columns(), kPanelColumns);
  // Only a copy has a whole last panel.
  const int64_t readable = codes.order() == Order::other ? panels : codes.panels_in_place();
  if (fused_.tallest > 0) direct_panels_ = readable - readable % tile_panels_;
  if (weights.are_singles() && (codes.order() != Order::rows || rows <= 2 * kTallestTile)) {
    direct_panels_ = readable;
  }
  if ((fused_.tallest > 0 || weights.are_singles()) && codes.order() == Order::panels &&
      weights.panels_in_place() == panels) {
    factor_types_ = weights.factor_types();
    stream_ = stream_loop_for(rows, codes.format(), weights.scaling(), factor_types_);
  }
  if (direct_panels_ > 0) {
    direct_ = choose_route(false, rows);
    scratch_bytes_ = weights.scratch_bytes(direct_.depth, direct_.panels);
  }
  widened_ = choose_route(true, rows);
  scratch_bytes_ = std::max(scratch_bytes_, weights.scratch_bytes(widened_.depth, widened_.panels) +
                                                widened_.depth * widened_.panels * kWideLineBytes);

  const double bytes = 1.0 * weights.depth() * codes.format().line_bytes() / kPanelColumns;
  const double computing =
      std::max(1.0, weights.widening_cycles() + 0.5 * rows) * weights.depth() / kLanes<float>;
  // A batch of small matrices is most often a cache of keys or values, which has gone cold.
  const bool is_small = weights.batches() == 1 && bytes * weights.columns() <= kSmallWeightsBytes;
  nanoseconds_a_column_ =
      std::max(computing, is_small ? 0 : bytes / kStreamedBytesPerCycle) / kCyclesPerNanosecond;
}

ThinProduct::Route ThinProduct::choose_route(bool widens, int64_t rows) const {
  const Order order = weights_.codes().order();
  const int64_t depth = weights_.depth();
  const int64_t tallest = widens || fused_.tallest == 0 ? kTallestTile : fused_.tallest;
  const int64_t line_bytes = widens ? kWideLineBytes : weights_.codes().format().line_bytes();
  const int64_t bytes = rows > kMostThinRows              ? kLargeBytes
                        : widens || order == Order::other ? kCopiedBytes
                        : rows > tallest                  ? kSharedBytes
                                                          : kStreamedBytes;
  const int64_t lines = bytes / line_bytes;
  const auto with_depth = [&](int64_t steps) {
    const int64_t panels = lines / steps;
    return Route{widens, tallest, steps, std::max(tile_panels_, panels - panels % tile_panels_)};
  };
  // Memory can follow only so many rows of a matrix side by side.
  if (order == Order::rows) {
    const int64_t least = rows > kMostThinRows ? 128
                          : rows > 4           ? 32
                          : rows > 2 || widens ? 16
                                               : kFollowedRows;
    const int64_t row_bytes = std::abs(weights_.codes().step_stride());
    return with_depth(
        std::max(least, std::min<int64_t>(128, kBandBytes / (row_bytes + 1) / 32 * 32)));
  }
  const int64_t deepest = rows > kMostThinRows ? 512 : lines / tile_panels_;
  return with_depth(std::min(depth, round_up(ceil_div(depth, ceil_div(depth, deepest)), 32)));
}

int64_t ThinProduct::unit_columns(int64_t pieces) const {
  const int64_t tile_columns = tile_panels_ * kPanelColumns;
  if (weights_.codes().order() != Order::rows) return tile_columns;
  // The longer the pieces of the rows, the faster they arrive.
  const int64_t widest = (direct_panels_ > 0 ? direct_ : widened_).panels * kPanelColumns;
  const int64_t units = round_up(ceil_div(weights_.columns(), widest), pieces);
  return round_up(ceil_div(weights_.columns(), units), tile_columns);
}

RowTile ThinProduct::tile_at(const Arrays& arrays, int64_t step, int64_t panel) const {
  const int64_t first_column = panel * kPanelColumns, rows = arrays.row_count;
  return {.rows = arrays.rows + step,
          .row_stride = arrays.row_stride,
          .out = arrays.out + first_column,
          .out_stride = weights_.columns(),
          .columns = weights_.columns() - first_column,
          .longest_chain = rows <= 2               ? 64
                           : rows <= kMostThinRows ? 128
                                                   : 512,
          .accumulate = step > arrays.depth.begin};
}

// One call of `run`.
class ThinProduct::Run {
 public:
  // Returns false if the loops met factors that are not moderate.
  bool multiply_panels(const Route& route, Range panels) {
    bool is_valid = true;
    for (int64_t step = arrays.depth.begin; step < arrays.depth.end; step += route.depth) {
      const Block block{{step, std::min(arrays.depth.end, step + route.depth)}, panels};
      is_valid &= multiply_block(route, block, ahead_of(route, block));
      if (++blocks % kBlocksBetweenStops == 0) context.check_stop();
    }
    return is_valid;
  }

  const ThinProduct& product;
  const Weights& weights;
  Context& context;
  const Arrays& arrays;
  int64_t last_panel;
  std::byte* scratch;
  int64_t blocks = 0;

 private:
  LinesAhead ahead_of(const Route& route, Block block) const;
  bool multiply_block(const Route& route, Block block, LinesAhead ahead) const;
};

LinesAhead ThinProduct::Run::ahead_of(const Route& route, Block block) const {
  const PanelArray& codes = weights.codes();
  // Such rows share a set of the L1 cache, and fill it: lines that came early would push them out.
  if (codes.order() == Order::rows && route.depth == kFollowedRows &&
      codes.step_stride() % kCacheWayBytes == 0) {
    return {};
  }
  const auto at = [&](int64_t step, int64_t panel) {
    if (panel >= last_panel) return LinesAhead{};
    LinesAhead ahead{codes.addresses(arrays.weights.codes, step, panel), last_panel - panel};
    // The processor helps only if each page is asked for in order.
    const int64_t line_bytes = codes.format().line_bytes();
    if (codes.order() == Order::rows && block.depth.size() > kFollowedRows &&
        ahead.lines.step_stride == block.panels.size() * line_bytes) {
      ahead.lines.step_stride = line_bytes;
      ahead.lines.panel_stride = block.depth.size() * line_bytes;
    }
    return ahead;
  };
  if (block.depth.end < arrays.depth.end) return at(block.depth.end, block.panels.begin);
  // A single pass through whole panels need only be one tile ahead.
  const bool is_one_pass = codes.order() == Order::panels && !route.widens &&
                           block.depth.begin == arrays.depth.begin &&
                           arrays.row_count <= route.tallest;
  return at(arrays.depth.begin,
            is_one_pass ? block.panels.begin + product.tile_panels_ : block.panels.end);
}

bool ThinProduct::Run::multiply_block(const Route& route, Block block, LinesAhead ahead) const {
  const auto [depth, panels] = block;
  const int64_t rows = arrays.row_count;
  RowTile tile = product.tile_at(arrays, depth.begin, panels.begin);

  // Each pass through the block asks for its share of the next, if that lies in one piece.
  const int64_t row_tiles = rows <= route.tallest ? 1 : ceil_div(rows, route.tallest);
  const int64_t passes = row_tiles + route.widens, stride = ahead.lines.step_stride;
  const bool shares = passes > 1 && stride > 0 && stride <= kWideLineBytes;
  if (shares) ahead.lines.step_stride = ceil_div(stride, passes);
  int64_t asked = 0;
  const auto next_share = [&] {
    const LinesAhead share = ahead;
    asked += ahead.lines.step_stride;
    if (shares) ahead.lines.first += depth.size() * ahead.lines.step_stride;
    if (!shares || asked >= stride) ahead.panels = 0;
    return share;
  };

  WeightBlock read{};
  if (route.widens) {
    read.codes = {scratch, kWideLineBytes, depth.size() * kWideLineBytes};
    read.depth = depth.size();
    read.panels = panels.size();
    weights.widen(scratch, arrays.weights, depth, panels, next_share(),
                  scratch + read.panels * read.codes.panel_stride);
  } else {
    read = weights.block(arrays.weights, depth, panels, scratch);
  }
  const bool is_fused = !route.widens && product.fused_.tallest > 0;
  for (int64_t left = rows, tiles = row_tiles;; --tiles) {
    const int64_t height = tiles == 1 ? left : ceil_div(left, tiles);
    read.ahead = next_share();
    if (!is_fused) multiply_singles(height, tile, read);
    if (is_fused && !product.fused_.by_rows[height - 1](tile, read)) return false;
    if ((left -= height) == 0) return true;
    tile.rows += height * tile.row_stride;
    tile.out += height * tile.out_stride;
  }
}

bool ThinProduct::suits_loops(const Arrays& arrays) const {
  for (int64_t row = 0; fused_.scales_sums && row < arrays.row_count; ++row) {
    const float* const first = arrays.rows + row * arrays.row_stride + arrays.depth.begin;
    if (!are_moderate(first, arrays.depth.size())) return false;
  }
  return true;
}

// The rows are checked afterwards, when they no longer have to be waited for.
bool ThinProduct::multiply_streams(const Arrays& arrays, Range panels) const {
  return stream_(tile_at(arrays, arrays.depth.begin, panels.begin),
                 weights_.stored_block(arrays.weights, arrays.depth, panels), factor_types_) &&
         suits_loops(arrays);
}

void ThinProduct::run(Context& context, const Arrays& arrays, Range columns, int64_t last_column,
                      std::byte* scratch) const {
  Run run{*this, weights_, context, arrays, ceil_div(last_column, kPanelColumns), scratch};
  const int64_t end = ceil_div(columns.end, kPanelColumns);
  int64_t panel = columns.begin / kPanelColumns;
  if (stream_ && arrays.row_count == rows_) {
    if (multiply_streams(arrays, {panel, end})) return;
    for (; panel < end; ++panel) {
      const Range one{panel, panel + 1};
      if (!multiply_streams(arrays, one)) run.multiply_panels(widened_, one);
    }
    return;
  }
  const int64_t direct_end = suits_loops(arrays) ? std::min(end, direct_panels_) : 0;
  while (panel < direct_end) {
    const Range panels{panel, std::min(panel + direct_.panels, direct_end)};
    panel = panels.end;
    if (run.multiply_panels(direct_, panels)) continue;
    for (int64_t first = panels.begin; first < panels.end; first += tile_panels_) {
      const Range tile{first, first + tile_panels_};
      if (!run.multiply_panels(direct_, tile)) run.multiply_panels(widened_, tile);
    }
  }
  for (; panel < end; panel += widened_.panels) {
    run.multiply_panels(widened_, {panel, std::min(panel + widened_.panels, end)});
  }
}

}  // namespace hlite
