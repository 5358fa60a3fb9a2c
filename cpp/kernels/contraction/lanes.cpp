// Products that reuse little: depthwise convolutions, stencils, and what no other method suits.
//
// The output is cut into strips, each one vector along an axis that is contiguous in both out and
// lhs. Along it rhs is contiguous too, or constant. Without such an axis, a strip is one element.
#include <algorithm>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/method.h"

namespace hlite {
namespace {

constexpr int kStripsAtOnce = 4;
constexpr int64_t kTaskStrips = 64;
constexpr int64_t kDeepestBlock = 256;

// The strips of one task. Their number is filled up with empty ones to a multiple of kStripsAtOnce.
struct Strips {
  int64_t count, depth;
  int64_t out[kTaskStrips], lhs[kTaskStrips], rhs[kTaskStrips], lanes[kTaskStrips];
  int64_t lhs_depth[kDeepestBlock], rhs_depth[kDeepestBlock];
};

template <class V, bool kRhsVaries>
void multiply_strips(const Operands& operands, const Strips& strips, bool accumulate) {
  for (int64_t first = 0; first < strips.count; first += kStripsAtOnce) {
    V sums[kStripsAtOnce] = {};
    const int64_t* lanes = strips.lanes + first;
    const auto add_products = [&](bool are_full) __attribute__((always_inline)) {
      for (int64_t step = 0; step < strips.depth; ++step) {
#pragma GCC unroll 4
        for (int at = 0; at < kStripsAtOnce; ++at) {
          const std::byte* lhs = operands.lhs + strips.lhs[first + at] + strips.lhs_depth[step];
          const std::byte* rhs = operands.rhs + strips.rhs[first + at] + strips.rhs_depth[step];
          const auto read = [&](const std::byte* place) __attribute__((always_inline)) {
            return are_full ? load<V>(place) : load_first<V>(place, lanes[at]);
          };
          sums[at] = add_product(sums[at], read(lhs),
                                 kRhsVaries ? read(rhs) : splat<V>(load<ElementOf<V>>(rhs)));
        }
      }
    };
    // An empty strip repeats the offsets of the first, so one element of it can be read.
    if (kLanesOf<V> == 1 ||
        lanes[0] + lanes[1] + lanes[2] + lanes[3] == kStripsAtOnce * kLanesOf<V>) {
      add_products(true);
    } else {
      add_products(false);
    }
#pragma GCC unroll 4
    for (int at = 0; at < kStripsAtOnce; ++at) {
      if (lanes[at] == 0) break;
      std::byte* out = operands.out + strips.out[first + at];
      const int64_t count = kLanesOf<V> == 1 ? 1 : lanes[at];
      store_up_to(out, accumulate ? sums[at] + load_up_to<V>(out, count) : sums[at], count);
    }
  }
}

class Lanes : public Method {
 public:
  explicit Lanes(const Problem& problem);

  TaskGrid cut(int) const override { return {ceil_div(out_.size(), kTaskStrips)}; }
  void run(const Operands& operands, TaskGrid, const Pass& pass, std::byte* scratch) const override;

 private:
  void (*kernel_)(const Operands&, const Strips&, bool accumulate);
  Walk out_, lhs_, rhs_, lhs_depth_, rhs_depth_;
  int64_t lanes_ = 1;
  int64_t line_strips_ = 1, last_lanes_ = 1;  // Along the vector axis, and in the last of those.
};

Lanes::Lanes(const Problem& problem) {
  const int64_t width = problem.width();
  ContractionAxes axes =
      in_memory_order(joined(joined(problem.batch, problem.rows), problem.columns), kOut);
  const bool has_vectors = !axes.empty() && axes.back().out == width && axes.back().lhs == width &&
                           (axes.back().rhs == width || axes.back().rhs == 0);
  const bool rhs_varies = has_vectors && axes.back().rhs != 0;
  if (has_vectors) {
    ContractionAxis& line = axes.back();
    lanes_ = kVectorBytes / width;
    line_strips_ = ceil_div(line.length, lanes_);
    last_lanes_ = line.length - (line_strips_ - 1) * lanes_;
    line = {line_strips_, line.out * lanes_, line.lhs * lanes_, line.rhs * lanes_};
  }
  kernel_ = with_compute_type(problem.type, [&]<class T>(T) {
    if (!has_vectors) return multiply_strips<Vec<T, 1>, false>;
    return rhs_varies ? multiply_strips<Vec<T>, true> : multiply_strips<Vec<T>, false>;
  });
  out_ = Walk(axes, kOut);
  lhs_ = Walk(axes, kLhs);
  rhs_ = Walk(axes, kRhs);
  const ContractionAxes depth = in_memory_order(problem.depth, kLhs);
  lhs_depth_ = Walk(depth, kLhs);
  rhs_depth_ = Walk(depth, kRhs);
  depth_plan = DepthPlan(problem, kDeepestBlock, kDeepestBlock, cut(1).count);

  // A step that jumps to another cache line each time defeats the prefetchers.
  const bool jumps = lhs_depth_.run_length() > 32 && std::abs(lhs_depth_.run_stride()) > 1024;
  const double length = lhs_depth_.size(), per_step = jumps ? 4 : has_vectors ? 1.8 : 1.2;
  cycles = 50 + 2 * length + round_up(out_.size(), kStripsAtOnce) * (8 + per_step * length);
}

void Lanes::run(const Operands& operands, TaskGrid, const Pass& pass, std::byte*) const {
  const Range tasks = pass.tasks, depth = pass.depth;
  Strips strips;
  strips.depth = depth.size();
  lhs_depth_.fill(depth.begin, depth.size(), strips.lhs_depth);
  rhs_depth_.fill(depth.begin, depth.size(), strips.rhs_depth);
  int64_t place_in_line = tasks.begin == 0 ? 0 : tasks.begin * kTaskStrips % line_strips_;
  for (int64_t task = tasks.begin; task < tasks.end; ++task) {
    const int64_t first = task * kTaskStrips, count = std::min(kTaskStrips, out_.size() - first);
    out_.fill(first, count, strips.out);
    lhs_.fill(first, count, strips.lhs);
    rhs_.fill(first, count, strips.rhs);
    for (int64_t at = 0; at < count; ++at) {
      if (++place_in_line == line_strips_) place_in_line = 0;
      strips.lanes[at] = place_in_line == 0 ? last_lanes_ : lanes_;
    }
    for (strips.count = count; strips.count % kStripsAtOnce != 0; ++strips.count) {
      strips.lhs[strips.count] = strips.lhs[0];
      strips.rhs[strips.count] = strips.rhs[0];
      strips.lanes[strips.count] = 0;
    }
    kernel_(operands, strips, pass.accumulate);
  }
}

}  // namespace

std::unique_ptr<Method> plan_lanes(const Problem& problem) {
  return std::make_unique<Lanes>(problem);
}

}  // namespace hlite
