#include "kernels/contraction/method.h"

#include <algorithm>
#include <bit>

namespace hlite {
namespace {

constexpr int64_t kEnoughTasks = 64;
constexpr int64_t kLargestPartialBytes = 512 << 10;
constexpr double kLeastSliceProducts = 1 << 16;

}  // namespace

Problem Problem::swapped() const {
  Problem other{type, words, batch, columns, rows, depth};
  for (ContractionAxes* axes : {&other.batch, &other.rows, &other.columns, &other.depth}) {
    for (ContractionAxis& axis : *axes) std::swap(axis.lhs, axis.rhs);
  }
  return other;
}

DepthPlan::DepthPlan(const Problem& problem, int64_t largest_block, int64_t least_slice,
                     int64_t tasks) {
  const int64_t depth = index_count(problem.depth), outputs = problem.outputs();
  const auto worthwhile = static_cast<int64_t>(
      std::min<double>(kEnoughTasks, static_cast<double>(outputs) * depth / kLeastSliceProducts));
  const int64_t most = std::min({worthwhile, depth / least_slice, kEnoughTasks / tasks,
                                 kLargestPartialBytes / problem.width() / outputs});
  const auto wanted = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
  const int64_t slice = ceil_div(depth, wanted);
  blocks_per_slice = ceil_div(slice, largest_block);
  // Whole vectors in each block suit the loops that read along the depth.
  block = std::min({depth, largest_block, round_up(ceil_div(slice, blocks_per_slice), 32)});
  slices = ceil_div(depth, block * blocks_per_slice);
}

}  // namespace hlite
