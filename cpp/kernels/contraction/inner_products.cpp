// Thin products whose rhs is contiguous in depth, such as a matrix times a vector. Each output has
// a vector of partial sums, whose lanes are added up at the end of a block.
#include <algorithm>
#include <array>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/blocking.h"
#include "kernels/contraction/method.h"

namespace hlite {
namespace {

constexpr int kTileColumns = 4;
constexpr int kTileRows = kBlocking.tile_rows[kTileColumns - 1] >= 4 ? 4 : 3;
constexpr int64_t kMostRows = 16;
constexpr int64_t kTaskColumns = 32;
constexpr int64_t kMostRuns = 256;  // In one block.
constexpr int64_t kDeepestBlock = 4096;
constexpr int64_t kNearestPrefetch = 4096;  // In bytes.
constexpr int64_t kReusedBytes = 8192;      // Of columns that all the rows take before the next.

// A stretch of depth that is contiguous in both operands.
struct Run {
  int64_t lhs, rhs, length;
};

// A tile asks for memory `distance` after its first column, at a place for each column. They are
// `spacing` apart, and move on by `step` with each vector.
struct Prefetching {
  int64_t distance, spacing, step;
};

// Some rows, and the columns that one tile after another takes.
struct Tiles {
  Operands operands;
  const int64_t *lhs_rows, *out_rows, *rhs_columns, *out_columns;
  const int64_t* lhs_columns;  // Used only where each column has an lhs of its own.
  Range columns;
  Prefetching prefetching;
  const Run *runs, *runs_end;
  bool accumulate, is_out_contiguous;
};

// Adds the halves of `value` until kWanted lanes are left.
template <int kWanted, class V>
HLITE_INLINE auto add_halves(V value) {
  if constexpr (kLanesOf<V> == kWanted) {
    return value;
  } else {
    return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
      return add_halves<kWanted>(
          __builtin_shufflevector(value, value, kLane...) +
          __builtin_shufflevector(value, value, (kLane + sizeof...(kLane))...));
    }(std::make_integer_sequence<int, kLanesOf<V> / 2>());
  }
}

// In each four lanes: a0 + a1, a2 + a3, b0 + b1, b2 + b3.
template <class V>
HLITE_INLINE V add_neighbours(V a, V b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    constexpr auto even = [](int lane) {
      return lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2 * kLanesOf<V>;
    };
    return __builtin_shufflevector(a, b, even(kLane)...) +
           __builtin_shufflevector(a, b, (even(kLane) + 1)...);
  }(std::make_integer_sequence<int, kLanesOf<V>>());
}

template <class T, int kColumns>
HLITE_INLINE void store_sums(const Tiles& tiles, std::byte* row, int64_t first,
                             const Vec<T>* sums) {
  const int64_t* const columns = tiles.out_columns + first;
  T totals[kColumns];
  if constexpr (kColumns == 4 && sizeof(T) == 4) {
    const auto four = add_halves<4>(
        add_neighbours(add_neighbours(sums[0], sums[1]), add_neighbours(sums[2], sums[3])));
    if (tiles.is_out_contiguous) {
      std::byte* const out = row + columns[0];
      return store(out, tiles.accumulate ? four + load<Vec<T, 4>>(out) : four);
    }
    store(totals, four);
  } else {
#pragma GCC unroll 4
    for (int at = 0; at < kColumns; ++at) {
      const auto two = add_halves<2>(sums[at]);
      totals[at] = two[0] + two[1];
    }
  }
#pragma GCC unroll 4
  for (int at = 0; at < kColumns; ++at) {
    std::byte* const out = row + columns[at];
    store(out, tiles.accumulate ? totals[at] + load<T>(out) : totals[at]);
  }
}

template <class T, int kRows, int kColumns, bool kSharesLhs = true>
void multiply_tiles(const Tiles& tiles) {
  using V = Vec<T>;
  constexpr int kLefts = kSharesLhs ? kRows : kColumns;
  for (int64_t first = tiles.columns.begin; first < tiles.columns.end; first += kColumns) {
    V sums[kRows * kColumns];
#pragma GCC unroll 16
    for (V& sum : sums) sum = V{};
    const int64_t* const lefts = kSharesLhs ? tiles.lhs_rows : tiles.lhs_columns + first;
    for (const Run* run = tiles.runs; run != tiles.runs_end; ++run) {
      const std::byte *lhs = tiles.operands.lhs + run->lhs, *rhs = tiles.operands.rhs + run->rhs;
      const Prefetching prefetching = tiles.prefetching;
      const std::byte* ahead = rhs + tiles.rhs_columns[first] + prefetching.distance;
      const auto add_vectors = [&](int64_t lanes) __attribute__((always_inline)) {
        V left[kLefts];
#pragma GCC unroll 4
        for (int at = 0; at < kLefts; ++at) left[at] = load_up_to<V>(lhs + lefts[at], lanes);
#pragma GCC unroll 4
        for (int column = 0; column < kColumns; ++column) {
          const V right = load_up_to<V>(rhs + tiles.rhs_columns[first + column], lanes);
          __builtin_prefetch(ahead + column * prefetching.spacing, 0, 2);
#pragma GCC unroll 4
          for (int row = 0; row < kRows; ++row) {
            V& sum = sums[row * kColumns + column];
            sum = add_product(sum, left[kSharesLhs ? row : column], right);
          }
        }
      };
      int64_t rest = run->length;
      for (; rest >= kLanes<T>; rest -= kLanes<T>, lhs += sizeof(V), rhs += sizeof(V)) {
        add_vectors(kLanes<T>);
        ahead += prefetching.step;
      }
      if (rest > 0) add_vectors(rest);
    }
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      store_sums<T, kColumns>(tiles, tiles.operands.out + tiles.out_rows[row], first,
                              sums + row * kColumns);
    }
  }
}

using TileKernel = void (*)(const Tiles&);
using KernelsByRows = std::array<TileKernel, kTileRows>;

template <class T, int kColumns>
constexpr KernelsByRows kKernels = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return KernelsByRows{multiply_tiles<T, kRow + 1, kColumns>...};
}(std::make_integer_sequence<int, kTileRows>());

class InnerProducts : public Method {
 public:
  InnerProducts(const Problem& problem, const ContractionAxes& depth);

  TaskGrid cut(int) const override { return {out_batch_.size() * column_blocks_}; }
  void run(const Operands& operands, TaskGrid, const Pass& pass, std::byte* scratch) const override;

 private:
  const Run* list_runs(Range depth, Run* runs) const;
  void gather_lhs(std::byte* target, const std::byte* lhs, Range depth) const;

  int64_t width_;
  Walk out_batch_, lhs_batch_, rhs_batch_, out_columns_, lhs_columns_, rhs_columns_, lhs_depth_,
      rhs_depth_;
  int64_t rows_, column_blocks_, run_length_, columns_at_once_;
  Prefetching prefetching_;
  std::array<int64_t, kMostRows> out_rows_, lhs_rows_, gathered_rows_;
  bool shares_lhs_, gathers_lhs_;
  KernelsByRows wide_kernels_, narrow_kernels_;
};

InnerProducts::InnerProducts(const Problem& problem, const ContractionAxes& depth)
    : width_(problem.width()),
      out_batch_(problem.batch, kOut),
      lhs_batch_(problem.batch, kLhs),
      rhs_batch_(problem.batch, kRhs),
      out_columns_(problem.columns, kOut),
      lhs_columns_(problem.columns, kLhs),
      rhs_columns_(problem.columns, kRhs),
      lhs_depth_(depth, kLhs),
      rhs_depth_(depth, kRhs),
      rows_(index_count(problem.rows)),
      column_blocks_(ceil_div(out_columns_.size(), kTaskColumns)),
      shares_lhs_(lhs_columns_.run_stride() == 0),
      gathers_lhs_(lhs_depth_.run_stride() != width_) {
  Walk(problem.rows, kOut).fill(0, rows_, out_rows_.data());
  Walk(problem.rows, kLhs).fill(0, rows_, lhs_rows_.data());
  with_compute_type(problem.type, [&]<class T>(T) {
    wide_kernels_ = kKernels<T, kTileColumns>;
    narrow_kernels_ = kKernels<T, 1>;
    if (!shares_lhs_) {
      wide_kernels_[0] = multiply_tiles<T, 1, kTileColumns, false>;
      narrow_kernels_[0] = multiply_tiles<T, 1, 1, false>;
    }
  });
  run_length_ = rhs_depth_.run_length();
  if (!gathers_lhs_) run_length_ = std::min(run_length_, lhs_depth_.run_length());

  const int64_t deepest = std::min(kDeepestBlock, (kMostRuns - 1) * run_length_);
  depth_plan = DepthPlan(problem, deepest, kDeepestBlock, cut(1).count);
  const int64_t tile_bytes = kTileColumns * depth_plan.block * width_;
  columns_at_once_ = kTileColumns * ceil_div(kReusedBytes, tile_bytes);
  const int64_t spacing = rhs_columns_.run_stride();
  prefetching_ = {kTileColumns * ceil_div(kNearestPrefetch, tile_bytes) * spacing, spacing,
                  kVectorBytes};
  // The processor helps only if each page is asked for in order.
  if (spacing == run_length_ * width_ && spacing < kNearestPrefetch / 2) {
    prefetching_.spacing = kVectorBytes;
    prefetching_.step = kTileColumns * kVectorBytes;
  }
  if (gathers_lhs_) scratch_bytes = rows_ * depth_plan.block * width_;
  for (int64_t row = 0; row < rows_; ++row) gathered_rows_[row] = row * depth_plan.block * width_;

  const double length = rhs_depth_.size(), columns = out_columns_.size();
  const double runs = length / run_length_, blocks = ceil_div(rhs_depth_.size(), depth_plan.block);
  const double vectors = runs * (ceil_div(run_length_ * width_, kVectorBytes) + 1);
  const double per_vector = columns < kTileColumns ? 4 : std::max(1.5, 0.7 * rows_);
  const double gathering = gathers_lhs_ ? 1.5 * rows_ * length * ceil_div(column_blocks_, 16) : 0;
  cycles = 60 + 10 * runs +
           out_batch_.size() *
               (30 + gathering +
                columns * (vectors * per_vector + blocks * (3 + (width_ == 4 ? 3 : 5) * rows_)));
}

const Run* InnerProducts::list_runs(Range depth, Run* runs) const {
  int64_t left = run_length_ - (depth.begin == 0 ? 0 : depth.begin % run_length_);
  for (int64_t at = depth.begin; at < depth.end; at += std::exchange(left, run_length_)) {
    const int64_t lhs = gathers_lhs_ ? (at - depth.begin) * width_ : lhs_depth_.offset(at);
    *runs++ = {lhs, rhs_depth_.offset(at), std::min(left, depth.end - at)};
  }
  return runs;
}

void InnerProducts::gather_lhs(std::byte* target, const std::byte* lhs, Range depth) const {
  const auto gather = [&]<class T>(T) {
    for (int64_t step = 0; step < depth.size(); ++step) {
      const std::byte* source = lhs + lhs_depth_.offset(depth.begin + step);
      for (int64_t row = 0; row < rows_; ++row) {
        store(target + gathered_rows_[row] + step * sizeof(T), load<T>(source + lhs_rows_[row]));
      }
    }
  };
  width_ == 4 ? gather(uint32_t{}) : gather(uint64_t{});
}

void InnerProducts::run(const Operands& operands, TaskGrid, const Pass& pass,
                        std::byte* scratch) const {
  const Range tasks = pass.tasks, depth = pass.depth;
  Run runs[kMostRuns];
  Tiles tile{};
  tile.runs = runs;
  tile.runs_end = list_runs(depth, runs);
  tile.accumulate = pass.accumulate;
  tile.prefetching = prefetching_;
  tile.is_out_contiguous = out_columns_.is_one_run() && out_columns_.run_stride() == width_;
  const int64_t* lhs_rows = gathers_lhs_ ? gathered_rows_.data() : lhs_rows_.data();

  int64_t batch = tasks.begin / column_blocks_, block = tasks.begin % column_blocks_;
  for (int64_t task = tasks.begin; task < tasks.end; ++task) {
    if (task == tasks.begin || block == 0) {
      tile.operands = {operands.out + out_batch_.offset(batch),
                       operands.lhs + lhs_batch_.offset(batch),
                       operands.rhs + rhs_batch_.offset(batch)};
      if (gathers_lhs_) gather_lhs(scratch, std::exchange(tile.operands.lhs, scratch), depth);
    }
    int64_t lhs_columns[kTaskColumns], rhs_columns[kTaskColumns], out_columns[kTaskColumns];
    const int64_t columns = std::min(kTaskColumns, out_columns_.size() - block * kTaskColumns);
    if (!shares_lhs_) lhs_columns_.fill(block * kTaskColumns, columns, lhs_columns);
    rhs_columns_.fill(block * kTaskColumns, columns, rhs_columns);
    out_columns_.fill(block * kTaskColumns, columns, out_columns);
    tile.lhs_columns = lhs_columns;
    tile.rhs_columns = rhs_columns;
    tile.out_columns = out_columns;
    const int64_t wide_end = columns - columns % kTileColumns;
    for (int64_t column = 0; column < columns; column = tile.columns.end) {
      const bool is_wide = column < wide_end;
      tile.columns = {column, is_wide ? std::min(wide_end, column + columns_at_once_) : columns};
      for (int64_t row = 0; row < rows_; row += kTileRows) {
        tile.lhs_rows = lhs_rows + row;
        tile.out_rows = out_rows_.data() + row;
        (is_wide ? wide_kernels_
                 : narrow_kernels_)[std::min<int64_t>(kTileRows, rows_ - row) - 1](tile);
      }
    }
    if (++block == column_blocks_) {
      block = 0;
      ++batch;
    }
  }
}

}  // namespace

std::unique_ptr<Method> plan_inner_products(const Problem& problem) {
  const ContractionAxes depth = in_memory_order(problem.depth, kRhs);
  if (depth.empty() || depth.back().rhs != problem.width()) return nullptr;
  if (index_count(problem.rows) > kMostRows) return nullptr;
  if (problem.rows.empty() && problem.columns.empty() && depth.back().lhs == problem.width()) {
    // A batch of single sums is better taken several at a time, as columns.
    Problem side_by_side = problem;
    std::swap(side_by_side.batch, side_by_side.columns);
    return std::make_unique<InnerProducts>(side_by_side, depth);
  }
  return std::make_unique<InnerProducts>(problem, depth);
}

}  // namespace hlite
