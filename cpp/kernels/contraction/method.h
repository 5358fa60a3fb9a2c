// What the algorithms for a contraction have in common. Below this header, strides and offsets
// count bytes, so that only the innermost loops depend on the element type.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/contraction/axes.h"
#include "runtime/view.h"

namespace hlite {

class Finisher;

// What an element of an operand holds: one value of the result's type, or else two terms of the
// sum, which are bf16 for an f32 result and s16 for an s32 one, or four bytes as in quads.h.
enum class Words { single, paired, quads };

// Whether rhs is an array, or comes a block at a time from a LineSource.
enum class RhsForm { strided, lines };

// out[batch, row, column] = sum over depth of lhs[batch, row, depth] * rhs[batch, depth, column].
// Every axis is longer than one, and those that `out` has are in the order of its memory.
struct Problem {
  Type type;
  Words words;
  ContractionAxes batch, rows, columns, depth;
  RhsForm rhs_form = RhsForm::strided;

  int64_t width() const { return width_of(type); }
  int64_t outputs() const { return index_count(batch) * index_count(rows) * index_count(columns); }
  // The same sums, with the operands in each other's place.
  Problem swapped() const;
};

struct Operands {
  std::byte* out;
  const std::byte *lhs, *rhs;
};

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

// One of `shares` nearly equal parts of [0, total). The longer ones are spread among the others.
inline Range share_of(int64_t total, int64_t shares, int64_t index) {
  const auto edge = [&](int64_t at) { return total / shares * at + total % shares * at / shares; };
  return {edge(index), edge(index + 1)};
}

inline constexpr int64_t kLineColumns = 16;

// A block of an f32 rhs, as panels of [depth, kLineColumns]. The last is filled up with zeros.
struct Lines {
  const std::byte* first;
  int64_t panel_stride;
};

// Gives blocks of an rhs that is stored in some other way.
class LineSource {
 public:
  // `columns` starts at a multiple of kLineColumns, and `depth`, which has at most 512 steps, at a
  // multiple of 32. The block may be put in `scratch`, which has room for its panels. If it lies
  // elsewhere, then the other blocks of its batch lie around it in the same way.
  virtual Lines read(int64_t batch, Range depth, Range columns, std::byte* scratch) const = 0;

 protected:
  ~LineSource() = default;
};

// How every sum is cut. It follows from shapes alone, because it decides the rounding. The blocks
// of a slice are added up in order; slices go to buffers of their own, and so may run at once.
struct DepthPlan {
  DepthPlan() = default;
  // Slices are at least `least_slice` deep, and are made only if `tasks` are too few for a team.
  DepthPlan(const Problem& problem, int64_t largest_block, int64_t least_slice, int64_t tasks);

  int64_t block = 1, blocks_per_slice = 1, slices = 1;
};

// How the output is cut into tasks. It may suit the number of threads, as it changes no result.
struct TaskGrid {
  int64_t count;
  int64_t column_blocks = 1;
};

// One block of depth for some tasks.
struct Pass {
  Range tasks, depth;
  bool accumulate;  // Whether to add to `out`, rather than overwrite it.

  // What this thread will probably do next. The depth is empty if that is nothing.
  int64_t next_task;
  Range next_depth;

  const Finisher* finisher = nullptr;  // Set for the last block of depth, if the method `finishes`.
  const LineSource* lines = nullptr;
  int thread = 0;
};

// An algorithm, prepared for one problem.
class Method {
 public:
  virtual ~Method() = default;

  virtual TaskGrid cut(int threads) const = 0;
  virtual void run(const Operands& operands, TaskGrid grid, const Pass& pass,
                   std::byte* scratch) const = 0;

  // Says that every run will get this rhs.
  virtual void fix_rhs(const std::byte*) {}

  double cycles = 0;      // An estimate for the whole problem on one core.
  bool finishes = false;  // Whether it runs an epilogue on each block.
  DepthPlan depth_plan;
  int64_t scratch_bytes = 0;
};

// Matrix products: vectors lie along the columns, and a tile of sums stays in registers.
std::unique_ptr<Method> plan_tiles(const Problem& problem);

// Thin products: vectors lie along the depth. Null unless rhs is contiguous that way.
std::unique_ptr<Method> plan_inner_products(const Problem& problem);

// Null unless the output's innermost axis is a batch, and is contiguous in all three f32 arrays.
std::unique_ptr<Method> plan_depthwise(const Problem& problem);

// Null unless the elements are floats, and a matrix of rhs has at most 8 lines of 4 columns.
std::unique_ptr<Method> plan_small_matrices(const Problem& problem);

// Other products that reuse little: each lane has a sum of its own.
std::unique_ptr<Method> plan_lanes(const Problem& problem);

}  // namespace hlite
