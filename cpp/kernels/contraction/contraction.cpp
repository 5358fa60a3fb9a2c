#include "kernels/contraction/contraction.h"

#include <algorithm>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/epilogue.h"

namespace hlite {
namespace {

constexpr double kCyclesPerNanosecond = 3;
constexpr double kStreamedBytesPerNanosecond = 25;
constexpr double kCyclesBetweenStops = 1e6;
constexpr int64_t kSummedAtOnce = 256, kFinishedAtOnce = 2048;

// Drops the axes of length one, and makes the strides count bytes.
void normalise(ContractionAxes& axes, int64_t width) {
  std::erase_if(axes, [](const ContractionAxis& axis) { return axis.length == 1; });
  for (ContractionAxis& axis : axes) {
    axis = {axis.length, axis.out * width, axis.lhs * width, axis.rhs * width};
  }
}

double distinct_count(const ContractionAxes& axes, Side side) {
  double count = 1;
  for (const ContractionAxis& axis : axes) count *= axis.*side == 0 ? 1 : axis.length;
  return count;
}

}  // namespace

bool is_contraction_type(Type type) { return width_of(type) >= 4 && type < Type::c64; }

Contraction::Contraction(Type type, ContractionAxes kept, ContractionAxes summed, Words words,
                         RhsForm rhs_form)
    : type_(type), words_(words), rhs_form_(rhs_form), depth_(index_count(summed)) {
  normalise(kept, width_of(type));
  normalise(summed, width_of(type));
  kept = in_memory_order(std::move(kept), kOut);
  choose_method(kept, summed);
  if (method_->depth_plan.slices > 1) {
    out_ = Walk(kept, kOut);
    int64_t stride = width_of(type);
    for (auto axis = kept.rbegin(); axis != kept.rend(); ++axis) {
      axis->out = std::exchange(stride, stride * axis->length);
    }
    partial_bytes_ = round_up(stride, 64);
    choose_method(kept, summed);
  }
  nanoseconds_ = method_->cycles / kCyclesPerNanosecond;
  // A batch of matrices is seldom in a near cache, and each thread streams its own.
  if (std::ranges::any_of(kept, [](const ContractionAxis& axis) { return axis.lhs && axis.rhs; })) {
    const double elements = distinct_count(kept, kLhs) * distinct_count(summed, kLhs) +
                            distinct_count(kept, kRhs) * distinct_count(summed, kRhs);
    nanoseconds_ = std::max(nanoseconds_, elements * width_of(type) / kStreamedBytesPerNanosecond);
  }
}

void Contraction::choose_method(const ContractionAxes& kept, const ContractionAxes& summed) {
  Problem problem{type_, words_, {}, {}, {}, summed, rhs_form_};
  for (const ContractionAxis& axis : kept) {
    (axis.rhs == 0   ? problem.rows
     : axis.lhs == 0 ? problem.columns
                     : problem.batch)
        .push_back(axis);
  }
  if (rhs_form_ == RhsForm::lines) {
    method_ = plan_tiles(problem);
    return;
  }
  method_ = nullptr;
  for (const bool swaps : {false, true}) {
    if (swaps) problem = problem.swapped();
    for (const auto plan :
         {plan_tiles, plan_inner_products, plan_depthwise, plan_small_matrices, plan_lanes}) {
      if (words_ == Words::paired && plan != plan_tiles) continue;
      std::unique_ptr<Method> method = plan(problem);
      if (method && (!method_ || method->cycles < method_->cycles)) {
        method_ = std::move(method);
        swaps_operands_ = swaps;
      }
    }
  }
}

void Contraction::fix_operands(const std::byte* lhs, const std::byte* rhs) {
  if (const std::byte* fixed = swaps_operands_ ? lhs : rhs) method_->fix_rhs(fixed);
}

void Contraction::run(Context& context, Operands operands, std::byte* workspace,
                      const Finisher* finisher, const LineSource* lines) const {
  if (swaps_operands_) std::swap(operands.lhs, operands.rhs);
  if (finisher != nullptr && finisher->is_empty()) finisher = nullptr;
  const bool is_small = nanoseconds_ < Context::kParallelNanoseconds;
  const Finisher* const of_blocks = finishes_blocks() ? finisher : nullptr;
  const Job job{operands, method_->cut(is_small ? 1 : context.threads()),
                partial_bytes_ == 0 ? of_blocks : nullptr, lines};
  if (is_small && partial_bytes_ == 0) {
    run_slice(context, job, 0, {0, job.grid.count}, 0);
  } else {
    run_in_parallel(context, job, workspace, of_blocks);
  }
  if (finisher != of_blocks) finisher->finish_all();
}

void Contraction::run_share(Context& context, Operands operands, Share share, int thread,
                            const Finisher* finisher) const {
  if (swaps_operands_) std::swap(operands.lhs, operands.rhs);
  const bool is_small = nanoseconds_ < Context::kParallelNanoseconds;
  const Job job{operands, method_->cut(is_small ? 1 : context.threads()), finisher, nullptr};
  const auto edge = [&](int64_t part) {
    const int64_t tasks = job.grid.count;
    return tasks / share.count * part + (tasks % share.count * part + share.phase) / share.count;
  };
  const Range tasks{edge(share.parts.begin), edge(share.parts.end)};
  if (tasks.size() > 0) run_slice(context, job, 0, tasks, thread);
}

void Contraction::run_in_parallel(Context& context, const Job& job, std::byte* workspace,
                                  const Finisher* of_slices) const {
  const int64_t tasks = job.grid.count, count = tasks * method_->depth_plan.slices;
  context.parallel_for(count, nanoseconds_ / count, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t slice = begin / tasks; slice * tasks < end; ++slice) {
      Job own = job;
      if (partial_bytes_ > 0) own.operands.out = workspace + slice * partial_bytes_;
      const Range range{std::max<int64_t>(begin - slice * tasks, 0),
                        std::min(end - slice * tasks, tasks)};
      run_slice(context, own, slice, range, thread);
    }
  });
  if (partial_bytes_ == 0) return;
  with_compute_type(
      type_, [&]<class T>(T) { add_slices<T>(context, job.operands.out, workspace, of_slices); });
}

void Contraction::run_slice(Context& context, const Job& job, int64_t slice, Range tasks,
                            int thread) const {
  const auto& [operands, grid, finisher, lines] = job;
  const DepthPlan& plan = method_->depth_plan;
  std::byte* scratch = finisher ? finisher->scratch(thread, method_->scratch_bytes)
                                : context.scratch(thread, method_->scratch_bytes);
  const int64_t first = slice * plan.blocks_per_slice * plan.block;
  const int64_t end = std::min(depth_, first + plan.blocks_per_slice * plan.block);
  const auto block_at = [&](int64_t begin) {
    return Range{std::min(begin, depth_), std::min(begin + plan.block, depth_)};
  };
  double unchecked_cycles = 0;
  for (int64_t begin = first; begin < end; begin += plan.block) {
    if (begin > first) {
      unchecked_cycles += method_->cycles * tasks.size() / grid.count * plan.block / depth_;
      if (unchecked_cycles > kCyclesBetweenStops) {
        context.check_stop();
        unchecked_cycles = 0;
      }
    }
    Pass pass{tasks, block_at(begin), begin > first, tasks.begin, block_at(begin + plan.block)};
    if (pass.depth.end == end && tasks.end < grid.count) {
      pass.next_task = tasks.end;
      pass.next_depth = block_at(first);
    } else if (pass.depth.end == end) {
      pass.next_task = 0;
    }
    pass.finisher = pass.depth.end == end ? finisher : nullptr;
    pass.lines = lines;
    pass.thread = thread;
    method_->run(operands, grid, pass, scratch);
  }
}

template <class T>
void Contraction::add_slices(Context& context, std::byte* out, const std::byte* partials,
                             const Finisher* finisher) const {
  using V = Vec<T>;
  const int64_t slices = method_->depth_plan.slices, run = out_.run_length();
  const int64_t step = out_.run_stride() == sizeof(T) ? kLanes<T> : 1;
  const auto add_run = [&](std::byte* target, Range elements) {
    const int64_t pitch = partial_bytes_, stride = out_.run_stride();
    for (int64_t at = elements.begin; at < elements.end; at += step, target += step * stride) {
      const int64_t count = std::min(step, elements.end - at);
      V sum{};
      for (int64_t slice = 0; slice < slices; ++slice) {
        sum += load_up_to<V>(partials + slice * pitch + at * sizeof(T), count);
      }
      store_up_to(target, sum, count);
    }
  };
  const auto add_blocks = [&](int64_t begin, int64_t end, int thread) {
    end = std::min(end * kSummedAtOnce, out_.size());
    for (int64_t at = begin * kSummedAtOnce; at < end;) {
      const Range elements{at, std::min({end, at - at % run + run, at + kFinishedAtOnce})};
      std::byte* const target = out + out_.offset(at);
      add_run(target, elements);
      if (finisher) finisher->finish({target, elements.size()}, thread);
      at = elements.end;
    }
  };
  context.parallel_for(ceil_div(out_.size(), kSummedAtOnce), 2.0 * slices * kSummedAtOnce / step,
                       add_blocks);
}

}  // namespace hlite
