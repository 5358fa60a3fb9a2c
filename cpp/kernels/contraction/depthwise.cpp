// Depthwise convolutions with channels last, and their gradients: f32 products whose innermost axis
// is a batch. Vectors lie along those channels, and a tile of rows shares each vector of rhs.
#include "kernels/contraction/depthwise.h"

#include <algorithm>
#include <span>

#include "kernels/contraction/epilogue.h"
#include "kernels/contraction/finish_tile.h"
#include "kernels/contraction/method.h"
#include "kernels/contraction/sliding.h"

namespace hlite {
namespace {

using V = Vec<float>;

constexpr int kTileRows = 6;
constexpr int kTileVectors = kVectorBytes == 32 ? 2 : kBlocking.tile_rows[3] >= kTileRows ? 4 : 2;
constexpr int64_t kTileChannels = kTileVectors * kLanes<float>;
constexpr int64_t kGroupRows = 20 * kTileRows;
constexpr int64_t kDeepestBlock = 128;
constexpr int64_t kTaskElements = 8192, kWidestTask = 2048;
constexpr int64_t kFewRows = 127, kLeastDividedChannels = 256;

// As a microkernel does, but lhs too has a value for each column, and rhs has a table of offsets.
template <int kRows, int kVectors>
HLITE_INLINE void multiply_tile(const TileRow& tiles, const int64_t* rhs_depth, int64_t first_row,
                                int64_t column, int64_t lanes) {
  V sums[kRows][kVectors];
  clear_tile(sums);
  prefetch_tile<true, kRows, kVectors>(tiles, first_row, column * sizeof(float));
  const std::byte* lhs[kRows];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) lhs[row] = tiles.lhs + tiles.lhs_rows[first_row + row];
  const std::byte* rhs = tiles.rhs + column * sizeof(float);
  int64_t step = 0;
  do {
    const int64_t offset = tiles.lhs_depth[step] + column * sizeof(float);
#pragma GCC unroll 4
    for (int at = 0; at < kVectors; ++at) {
      const V right = load_up_to<V>(rhs + rhs_depth[step] + at * sizeof(V), lanes);
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const V left = load_up_to<V>(lhs[row] + offset + at * sizeof(V), lanes);
        sums[row][at] = multiply_add(left, right, sums[row][at]);
      }
    }
  } while (++step != tiles.depth);
  finish_tile<true>(tiles, first_row, column, lanes, sums);
}

template <int kRows>
void multiply_tiles(const TileRow& tiles, const int64_t* rhs_depth, int64_t row) {
  int64_t column = 0;
  for (; column + kTileChannels <= tiles.columns; column += kTileChannels) {
    multiply_tile<kRows, kTileVectors>(tiles, rhs_depth, row, column, kLanes<float>);
  }
  for (; column < tiles.columns; column += kLanes<float>) {
    multiply_tile<kRows, 1>(tiles, rhs_depth, row, column, tiles.columns - column);
  }
}

void multiply_apart(const TileRow& tiles, const int64_t* rhs_depth, Range rows) {
  for (int64_t height; rows.size() > 0; rows.begin += height) {
    const int64_t left = rows.size();
    height = left == 8 ? 4 : left >= kTileRows ? kTileRows : left >= 4 ? 4 : left >= 2 ? 2 : 1;
    (height == kTileRows ? multiply_tiles<kTileRows>
     : height == 4       ? multiply_tiles<4>
     : height == 2       ? multiply_tiles<2>
                         : multiply_tiles<1>)(tiles, rhs_depth, rows.begin);
  }
}

class Depthwise : public Method {
 public:
  explicit Depthwise(const Problem& problem);

  TaskGrid cut(int) const override { return {out_batch_.size() * parts_ * blocks_, blocks_}; }
  void run(const Operands& operands, TaskGrid, const Pass& pass, std::byte*) const override;

 private:
  int64_t channels_, rows_, block_channels_, part_rows_, blocks_, parts_;
  Walk out_batch_, lhs_batch_, rhs_batch_, out_rows_, lhs_rows_, lhs_depth_, rhs_depth_;
  int64_t row_spacing_, taps_ = 0;
};

Depthwise::Depthwise(const Problem& problem)
    : channels_(problem.batch.back().length),
      rows_(index_count(problem.rows)),
      out_rows_(problem.rows, kOut),
      lhs_rows_(problem.rows, kLhs),
      row_spacing_(out_rows_.common_spacing()) {
  const ContractionAxes batch(problem.batch.begin(), problem.batch.end() - 1);
  const ContractionAxes depth = in_memory_order(problem.depth, kLhs);
  out_batch_ = Walk(batch, kOut);
  lhs_batch_ = Walk(batch, kLhs);
  rhs_batch_ = Walk(batch, kRhs);
  lhs_depth_ = Walk(depth, kLhs);
  rhs_depth_ = Walk(depth, kRhs);
  // Threads divide a small image by channels, as they do in the products around this one.
  const bool is_small = rows_ <= kFewRows && channels_ >= kLeastDividedChannels;
  const int64_t blocks = round_up(ceil_div(channels_, kWidestTask), is_small ? 2 : 1);
  block_channels_ = round_up(ceil_div(channels_, blocks), kTileChannels);
  part_rows_ = std::min(kGroupRows, round_up(ceil_div(kTaskElements, block_channels_), kTileRows));
  if (const int64_t line = lhs_rows_.run_length(); line <= kGroupRows) {
    part_rows_ = std::max<int64_t>(part_rows_ / line, 1) * line;
  }
  blocks_ = ceil_div(channels_, block_channels_);
  parts_ = ceil_div(rows_, part_rows_);
  depth_plan = DepthPlan(problem, kDeepestBlock, 2 * kDeepestBlock, cut(1).count);
  if (depth_plan.block == lhs_depth_.size()) taps_ = lhs_depth_.run_length();
  finishes = true;
  const double vectors = 1.0 * out_batch_.size() * ceil_div(channels_, kLanes<float>);
  cycles = 50 + vectors * (rows_ * 3 + (rows_ + 1) * 0.6 * lhs_depth_.size());
}

void Depthwise::run(const Operands& operands, TaskGrid, const Pass& pass, std::byte*) const {
  int64_t lhs_depth[kDeepestBlock], rhs_depth[kDeepestBlock];
  lhs_depth_.fill(pass.depth.begin, pass.depth.size(), lhs_depth);
  rhs_depth_.fill(pass.depth.begin, pass.depth.size(), rhs_depth);
  for (int64_t task = pass.tasks.begin; task < pass.tasks.end; ++task) {
    const int64_t batch = task / parts_ / blocks_, first_row = task % parts_ * part_rows_;
    const int64_t channel = task / parts_ % blocks_ * block_channels_,
                  skipped = channel * sizeof(float);
    const int64_t rows = std::min(part_rows_, rows_ - first_row);
    int64_t lhs_rows[kGroupRows], out_rows[kGroupRows];
    lhs_rows_.fill(first_row, rows, lhs_rows);
    out_rows_.fill(first_row, rows, out_rows);

    TileRow tiles{};
    tiles.lhs = operands.lhs + lhs_batch_.offset(batch) + skipped;
    tiles.rhs = operands.rhs + rhs_batch_.offset(batch) + skipped;
    tiles.out = operands.out + out_batch_.offset(batch) + skipped;
    tiles.lhs_rows = lhs_rows;
    tiles.out_ahead =
        out_ahead_for(pass.depth.size() * kTileRows, kTileRows, out_rows_.run_stride());
    tiles.out_rows = out_rows;
    tiles.lhs_depth = lhs_depth;
    tiles.depth = pass.depth.size();
    tiles.columns = std::min(block_channels_, channels_ - channel);
    tiles.accumulate = pass.accumulate;
    const Finisher::Rows sums{tiles.out, tiles.columns, std::span(out_rows, rows), row_spacing_};
    finish_around<kGroupRows>(pass.finisher, sums, [&](const TileStages* stages) {
      tiles.stages = stages;
      multiply_depthwise(tiles, rhs_depth, rows, taps_);
    });
    if (pass.finisher) pass.finisher->run_tail(sums, pass.thread);
  }
}

}  // namespace

void multiply_depthwise(const TileRow& tiles, const int64_t* rhs_depth, int64_t rows,
                        int64_t taps) {
  int64_t done = 0;
  for (int64_t begin = 0, end; taps > 1 && begin + 1 < rows; begin = end) {
    const int64_t* const offsets = tiles.lhs_rows;
    const int64_t step = offsets[begin + 1] - offsets[begin];
    for (end = begin + 2; end < rows && offsets[end] - offsets[end - 1] == step;) ++end;
    if (const SlidingKernel slide = sliding_kernel_for(tiles, taps, step, end - begin)) {
      multiply_apart(tiles, rhs_depth, {done, begin});
      slide(tiles, rhs_depth, {begin, end});
      done = end;
    } else if (end == begin + 2) {
      --end;  // The second row may start a line.
    }
  }
  multiply_apart(tiles, rhs_depth, {done, rows});
}

std::unique_ptr<Method> plan_depthwise(const Problem& problem) {
  if (problem.type != Type::f32 || problem.batch.empty() || !problem.columns.empty()) return {};
  const auto [length, out, lhs, rhs] = problem.batch.back();
  const int64_t width = problem.width();
  if (out != width || lhs != width || rhs != width) return {};
  return std::make_unique<Depthwise>(problem);
}

}  // namespace hlite
