#include "kernels/conv/convolution.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "kernels/contraction/epilogue.h"
#include "runtime/plan_reader.h"

namespace hlite {
namespace {

constexpr int64_t kZeros = INT64_MIN;
alignas(8) constexpr std::byte kZero[8] = {};

constexpr double kFewRegions = 50;  // So many are planned just to learn their cost.
constexpr double kRegionNanoseconds = 1000;
constexpr double kCopyNanoseconds = 4000;  // Starting threads, and an uneven finish.
constexpr int64_t kSharesAThread = 64;
constexpr int64_t kLargestRepackedBytes = 64 << 10;
constexpr double kCopyNanosecondsPerByte = 0.05;
constexpr double kRereadNanosecondsPerByte = 0.02;  // Of a kernel too large to stay cached.
constexpr int64_t kCachedKernelBytes = 256 << 10;
constexpr double kRegionBytes = 2000;  // The memory that the plan of one region takes.

constexpr double kMostPaddedBytes = 0x1p58;

// The input elements that the segments touch, padding included.
Range reach_of(const std::vector<Segment>& segments) {
  Range reach{INT64_MAX, INT64_MIN};
  for (const Segment& segment : segments) {
    reach = {std::min(reach.begin, segment.input_first),
             std::max(reach.end, segment.input_last() + 1)};
  }
  return reach;
}

// One segment with every tap, as lines need, unless it has no part inside the input.
std::vector<Segment> whole_axis(const WindowAxis& window, int64_t inputs, int64_t taps,
                                int64_t outputs) {
  const Segment all{
      {0, 1, outputs}, {0, 1, taps}, -window.padding_low, window.stride, window.tap_dilation};
  if (all.input_first >= inputs || all.input_last() < 0) return {};
  return {all};
}

// Strides of a dense array of `dims`, with its axes in the order that they have in `model`.
std::vector<int64_t> strides_like(const View& model, const std::vector<int64_t>& dims) {
  std::vector<int64_t> order(dims.size()), strides(dims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t axis) { return std::pair(std::abs(model.strides[axis]), -axis); });
  int64_t stride = 1;
  for (const int64_t axis : order) strides[axis] = std::exchange(stride, stride * dims[axis]);
  return strides;
}

}  // namespace

Convolution::Convolution(const ConvolutionShape& shape)
    : clear_output_(shape.out.width(), shape.out.dims, shape.out.strides,
                    std::vector<int64_t>(shape.out.rank())) {
  const View& input = shape.input;
  SegmentsByAxis phases, inside;
  double region_count = input.size() > 0 && shape.kernel.size() > 0;
  double padded_bytes =
      static_cast<double>(input.width()) * input.dims[0] * input.dims[1] * input.dims[2];
  const bool has_lines = shape.kernel_form == RhsForm::lines;
  bool has_padding = false;
  for (int64_t axis = kFirstSpatial; axis < input.rank() && region_count > 0; ++axis) {
    const WindowAxis& window = shape.window[axis - kFirstSpatial];
    const int64_t inputs = input.dims[axis], taps = shape.kernel.dims[axis],
                  outputs = shape.out.dims[axis];
    phases.push_back(has_lines ? whole_axis(window, inputs, taps, outputs)
                               : phase_segments(window, inputs, taps, outputs));
    inside.push_back(has_lines ? phases.back() : inside_segments(phases.back(), inputs));
    region_count *= inside.back().size();
    if (region_count == 0) break;
    const Range reach = reach_of(phases.back());
    has_padding |= reach.begin < 0 || reach.end > input.dims[axis];
    padded_bytes *= reach.size();
  }
  require(!has_lines || (region_count > 0 && padded_bytes < kMostPaddedBytes),
          "a convolution with narrow weights is all padding");
  if (region_count == 0) {
    plan_.covers_output = false;
    skipped_zeros_ = SkippedZeros::of(shape, SegmentsByAxis(shape.window.size()));
    return;
  }

  const double array_bytes = static_cast<double>(input.size() + shape.out.size()) * input.width();
  const bool may_pad =
      has_padding && (has_lines || padded_bytes < 4 * array_bytes + region_count * kRegionBytes);
  if (may_pad) plan_ = plan_padded(shape, phases);
  // Regions that are cut at the input's ends share taps, and would each pack them.
  const bool is_costly_to_pack =
      input.dims[2] > 1 && shape.kernel.size() * input.width() > kLargestRepackedBytes;
  const bool packs_once = is_costly_to_pack && fixed_contents(shape.kernel) != nullptr;
  if (!may_pad || (region_count <= kFewRegions && !packs_once && !has_lines)) {
    Plan unpadded = plan_regions(shape, inside);
    if (!may_pad || unpadded.nanoseconds < plan_.nanoseconds) plan_ = std::move(unpadded);
  }

  skipped_zeros_ = SkippedZeros::of(shape, plan_.padded_bytes > 0 ? phases : inside);

  const bool is_cut = has_padding && plan_.padded_bytes == 0;
  const std::byte* kernel = is_cut && is_costly_to_pack ? nullptr : fixed_contents(shape.kernel);
  finishes_blocks_ = plan_.covers_output;
  for (Region& region : plan_.regions) {
    finishes_blocks_ &= region.contraction.finishes_blocks();
    if (kernel != nullptr) region.contraction.fix_operands(nullptr, kernel + region.kernel);
    workspace_bytes_ = std::max(workspace_bytes_, region.contraction.workspace_bytes());
  }
}

Convolution::Plan Convolution::plan_regions(const ConvolutionShape& shape,
                                            const SegmentsByAxis& segments) {
  const auto &out = shape.out.strides, &input = shape.input.strides, &kernel = shape.kernel.strides;
  const int64_t width = shape.out.width();
  int64_t region_count = 1, covered = 0;
  for (const auto& choices : segments) check_segment_count(region_count *= std::ssize(choices));

  Plan plan;
  for (int64_t region = 0; region < region_count; ++region) {
    ContractionAxes kept{{shape.out.dims[0], out[0], input[0], kernel[0]},
                         {shape.out.dims[1], out[1], input[1], 0},
                         {shape.out.dims[2], out[2], 0, kernel[1]}};
    ContractionAxes summed{{shape.input.dims[2], 0, input[2], kernel[2]}};
    int64_t out_first = 0, input_first = 0, kernel_first = 0, rest = region;
    for (int64_t axis = kFirstSpatial; axis < shape.out.rank(); ++axis) {
      const auto& choices = segments[axis - kFirstSpatial];
      const Segment& segment = choices[rest % std::ssize(choices)];
      rest /= std::ssize(choices);
      if (segment.outputs.count > 1) {
        kept.push_back({segment.outputs.count, segment.outputs.step * out[axis],
                        segment.input_per_output * input[axis], 0});
      }
      if (segment.taps.count > 1) {
        summed.push_back({segment.taps.count, 0, segment.input_per_tap * input[axis],
                          segment.taps.step * kernel[axis]});
      }
      out_first += segment.outputs.first * out[axis];
      input_first += segment.input_first * input[axis];
      kernel_first += segment.taps.first * kernel[axis];
    }
    covered += index_count(kept);
    if (shape.kernel.size() * width > kCachedKernelBytes) {
      const int64_t weights = shape.kernel.dims[0] * shape.kernel.dims[1] * index_count(summed);
      plan.nanoseconds += kRereadNanosecondsPerByte * weights * width;
    }
    plan.regions.push_back({Contraction(shape.out.type, std::move(kept), std::move(summed),
                                        Words::single, shape.kernel_form),
                            out_first * width, input_first * width, kernel_first * width});
    plan.nanoseconds += plan.regions.back().contraction.nanoseconds() + kRegionNanoseconds;
  }
  plan.covers_output = covered == shape.out.size();
  return plan;
}

Convolution::Plan Convolution::plan_padded(ConvolutionShape shape, SegmentsByAxis phases) {
  const View input = shape.input;
  View& padded = shape.input;
  const int64_t width = input.width();
  std::vector<Range> reaches;
  for (int64_t axis = kFirstSpatial; axis < input.rank(); ++axis) {
    auto& segments = phases[axis - kFirstSpatial];
    reaches.push_back(reach_of(segments));
    padded.dims[axis] = reaches.back().size();
    for (Segment& segment : segments) segment.input_first -= reaches.back().begin;
  }
  padded.strides = strides_like(input, padded.dims);
  Plan plan = plan_regions(shape, phases);
  plan.padded_bytes = round_up(padded.size() * width, 64);
  plan.nanoseconds += kCopyNanoseconds + kCopyNanosecondsPerByte * plan.padded_bytes;

  // Peel the zeros off both ends of each axis in turn. What is left comes from the input.
  std::vector<int64_t> dims = padded.dims;
  const std::vector<int64_t> no_strides(dims.size());
  int64_t target = 0, source = 0;
  for (int64_t axis = kFirstSpatial; axis < input.rank(); ++axis) {
    const Range reach = reaches[axis - kFirstSpatial];
    const Range real{std::max<int64_t>(reach.begin, 0), std::min(reach.end, input.dims[axis])};
    const int64_t stride = padded.strides[axis] * width;
    for (const Range zeros : {Range{reach.begin, real.begin}, Range{real.end, reach.end}}) {
      if (zeros.size() == 0) continue;
      dims[axis] = zeros.size();
      plan.padding_copies.push_back({StridedCopy(width, dims, padded.strides, no_strides),
                                     target + (zeros.begin - reach.begin) * stride, kZeros});
    }
    dims[axis] = real.size();
    target += (real.begin - reach.begin) * stride;
    source += real.begin * input.strides[axis] * width;
  }
  plan.padding_copies.push_back(
      {StridedCopy(width, dims, padded.strides, input.strides), target, source});
  return plan;
}

void Convolution::run(Context& context, Operands operands, const Finisher* finisher,
                      const LineSource* lines) const {
  std::byte* padded = context.shared_scratch(plan_.padded_bytes + workspace_bytes_);
  for (const auto& [copy, target, source] : plan_.padding_copies) {
    copy.run(context, padded + target, source == kZeros ? kZero : operands.lhs + source);
  }
  if (plan_.padded_bytes > 0) operands.lhs = padded;
  if (!plan_.covers_output) clear_output_.run(context, operands.out, kZero);

  // The NaNs of skipped zeros must be in place before the epilogue.
  const bool may_miss_nans =
      skipped_zeros_ && !(finisher && finishes_blocks_ && skipped_zeros_->rules_out(operands.rhs));
  const Finisher* of_blocks = finishes_blocks_ && !may_miss_nans ? finisher : nullptr;
  run_regions(context, operands, padded + plan_.padded_bytes, of_blocks, lines);
  if (may_miss_nans) skipped_zeros_->apply(context, operands.out, operands.rhs);
  if (finisher != of_blocks) finisher->finish_all();
}

void Convolution::run_regions(Context& context, const Operands& operands, std::byte* workspace,
                              const Finisher* finisher, const LineSource* lines) const {
  const auto operands_of = [&](const Region& region) {
    return Operands{operands.out + region.out, operands.lhs + region.input,
                    operands.rhs + region.kernel};
  };
  const auto& regions = plan_.regions;
  if (regions.size() < 2 || regions.size() > kFewRegions || workspace_bytes_ > 0) {
    for (const Region& region : regions) {
      region.contraction.run(context, operands_of(region), workspace, finisher, lines);
      if (regions.size() > kFewRegions) context.check_stop();
    }
    return;
  }
  // Each thread takes the same part of every region, and so the borders beside its own pixels.
  const int64_t shares = kSharesAThread * context.threads();
  context.parallel_for(
      shares, plan_.nanoseconds / shares, [&](int64_t begin, int64_t end, int thread) {
        for (int64_t at = 0; at < std::ssize(regions); ++at) {
          const Contraction::Share share{{begin, end}, shares, at * shares / std::ssize(regions)};
          regions[at].contraction.run_share(context, operands_of(regions[at]), share, thread,
                                            finisher);
        }
      });
}

}  // namespace hlite
