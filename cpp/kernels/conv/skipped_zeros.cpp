#include "kernels/conv/skipped_zeros.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "simd/math/floats.h"

namespace hlite {
namespace {

alignas(8) constexpr std::byte kZero[8] = {};

bool skips_something(const ConvolutionShape& shape, const SegmentsByAxis& multiplied) {
  for (int64_t axis = kFirstSpatial; axis < shape.out.rank(); ++axis) {
    const auto& segments = multiplied[axis - kFirstSpatial];
    if (segments.size() != 1 || segments[0].outputs.count < shape.out.dims[axis] ||
        segments[0].taps.count < shape.kernel.dims[axis]) {
      return true;
    }
  }
  return false;
}

// Outputs along one axis that use all its taps between them, one for each phase. Or else none.
std::vector<int64_t> outputs_using_all(const std::vector<Segment>& segments, int64_t taps) {
  std::vector<int64_t> outputs;
  std::set<int64_t> first_taps;
  int64_t used = 0;
  for (const Segment& segment : segments) {
    const auto [first, step, count] = segment.taps;
    const bool is_whole_phase = first < step && first + count * step >= taps;
    if (is_whole_phase && first_taps.insert(first).second) {
      outputs.push_back(segment.outputs.first);
      used += count;
    }
  }
  return used == taps ? outputs : std::vector<int64_t>();
}

}  // namespace

std::optional<SkippedZeros> SkippedZeros::of(const ConvolutionShape& shape,
                                             const SegmentsByAxis& multiplied) {
  const Type type = shape.out.type;
  const bool is_float = type == Type::f32 || type == Type::f64;
  if (!is_float || shape.kernel.size() == 0 || !skips_something(shape, multiplied)) return {};
  SkippedZeros zeros(shape, multiplied);
  const std::byte* kernel = fixed_contents(shape.kernel);
  if (kernel && (zeros.times_zero_ ? zeros.are_finite(kernel) : zeros.rules_out(kernel))) return {};
  return zeros;
}

bool SkippedZeros::rules_out(const std::byte* kernel) const {
  return shape_.kernel.size() <= shape_.out.size() && are_finite(kernel);
}

bool SkippedZeros::are_finite(const std::byte* kernel) const {
  const auto check = [&]<class T>(const T* weights) {
    const int64_t run = kernel_elements_.run_length(), stride = kernel_elements_.run_stride();
    const int64_t step = stride == 1 ? kLanes<T> : 1;
    math::Signed<Vec<T>> is_spoilt{};
    for (int64_t first = 0; first < kernel_elements_.size(); first += run) {
      const T* values = weights + kernel_elements_.offset(first);
      for (int64_t at = 0; at < run; at += step) {
        is_spoilt |= load_up_to<Vec<T>>(values + at * stride, std::min(step, run - at)) * 0 != 0;
      }
    }
    return !math::any(is_spoilt);
  };
  return shape_.out.type == Type::f32 ? check(reinterpret_cast<const float*>(kernel))
                                      : check(reinterpret_cast<const double*>(kernel));
}

SkippedZeros::SkippedZeros(const ConvolutionShape& shape, const SegmentsByAxis& multiplied)
    : shape_(shape), witnesses_{0} {
  const View &out = shape.out, &kernel = shape.kernel;
  ContractionAxes features{{out.dims[0], out.strides[0], 0, kernel.strides[0]},
                           {out.dims[2], out.strides[2], 0, kernel.strides[1]}};
  ContractionAxes positions, taps;
  for (int64_t axis = kFirstSpatial; axis < out.rank(); ++axis) {
    positions.push_back({out.dims[axis], out.strides[axis], 0, 0});
    taps.push_back({kernel.dims[axis], 0, 0, kernel.strides[axis]});
    std::vector<int64_t> offsets;
    for (const int64_t at :
         outputs_using_all(multiplied[axis - kFirstSpatial], kernel.dims[axis])) {
      for (const int64_t offset : witnesses_) offsets.push_back(offset + at * out.strides[axis]);
    }
    witnesses_ = std::move(offsets);
  }
  out_features_ = Walk(features, kOut);
  out_positions_ = Walk(positions, kOut);
  kernel_features_ = Walk(features, kRhs);
  kernel_taps_ = Walk(taps, kRhs);
  const ContractionAxes weights = joined({{kernel.dims[2], 0, 0, kernel.strides[2]}}, taps);
  kernel_elements_ = Walk(in_memory_order(joined(features, weights), kRhs), kRhs);
  if (witnesses_.empty()) {
    features[0].out = out.dims[2];
    features[1].out = 1;
    times_zero_.emplace(out.type, features, weights);
  }
}

void SkippedZeros::apply(Context& context, std::byte* out, const std::byte* kernel) const {
  const auto apply_to = [&]<class T>(T* values) {
    const auto* weights = reinterpret_cast<const T*>(kernel);
    for (const int64_t feature : suspect_features(context, values, weights)) {
      spoil(context, feature, values, weights);
    }
  };
  shape_.out.type == Type::f32 ? apply_to(reinterpret_cast<float*>(out))
                               : apply_to(reinterpret_cast<double*>(out));
}

template <class T>
std::vector<int64_t> SkippedZeros::suspect_features(Context& context, const T* out,
                                                    const T* kernel) const {
  const int64_t count = out_features_.size();
  std::vector<int64_t> suspects;
  if (times_zero_) {
    const int64_t bytes = round_up(count * sizeof(T), 64);
    std::byte* sums = context.shared_scratch(bytes + times_zero_->workspace_bytes());
    times_zero_->run(context, {sums, kZero, reinterpret_cast<const std::byte*>(kernel)},
                     sums + bytes);
    for (int64_t feature = 0; feature < count; ++feature) {
      if (std::isnan(reinterpret_cast<const T*>(sums)[feature])) suspects.push_back(feature);
    }
    return suspects;
  }
  for (int64_t feature = 0; feature < count; ++feature) {
    const T* values = out + out_features_.offset(feature);
    if (std::ranges::any_of(witnesses_, [&](int64_t at) { return !std::isfinite(values[at]); })) {
      suspects.push_back(feature);
    }
  }
  return suspects;
}

template <class T>
void SkippedZeros::spoil(Context& context, int64_t feature, T* out, const T* kernel) const {
  constexpr int64_t kPositionsPerStopCheck = 256;
  out += out_features_.offset(feature);
  kernel += kernel_features_.offset(feature);
  std::vector<int64_t> taps;
  for (int64_t tap = 0; tap < kernel_taps_.size(); ++tap) {
    const T* weights = kernel + kernel_taps_.offset(tap);
    for (int64_t at = 0; at < shape_.kernel.dims[2]; ++at) {
      if (std::isfinite(weights[at * shape_.kernel.strides[2]])) continue;
      taps.push_back(tap);
      break;
    }
  }
  for (int64_t position = 0; !taps.empty() && position < out_positions_.size(); ++position) {
    if (position % kPositionsPerStopCheck == 0) context.check_stop();
    if (std::ranges::none_of(taps, [&](int64_t tap) { return meets_zero(position, tap); }))
      continue;
    T* values = out + out_positions_.offset(position);
    for (int64_t batch = 0; batch < shape_.out.dims[1]; ++batch) {
      values[batch * shape_.out.strides[1]] = std::numeric_limits<T>::quiet_NaN();
    }
  }
}

// Both count through their spatial axes in C order.
bool SkippedZeros::meets_zero(int64_t position, int64_t tap) const {
  for (int64_t axis = shape_.out.rank() - 1; axis >= kFirstSpatial; --axis) {
    const WindowAxis& window = shape_.window[axis - kFirstSpatial];
    const int64_t positions = shape_.out.dims[axis], taps = shape_.kernel.dims[axis];
    const int64_t at = position % positions * window.stride + tap % taps * window.tap_dilation -
                       window.padding_low;
    if (at < 0 || at % window.input_dilation != 0 ||
        at / window.input_dilation >= shape_.input.dims[axis]) {
      return true;
    }
    position /= positions;
    tap /= taps;
  }
  return false;
}

}  // namespace hlite
