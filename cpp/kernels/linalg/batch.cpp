#include "kernels/linalg/batch.h"

#include <algorithm>

#include "kernels/across_lanes.h"
#include "kernels/linalg/product.h"

namespace hlite::linalg {
namespace {

constexpr int64_t kLargestAloneInLanes = 12, kLargestInLanes = 48;
// Sizes past this could overflow the sums of a step's scratch, and pivots are s32.
constexpr int64_t kLongestSide = INT32_MAX, kLargestMatrix = int64_t{1} << 48;

int64_t lanes_of(const Batch& batch) { return kVectorBytes / width_of(batch.real_type()); }

template <class Real>
Runs<Real> runs_of(Real* first, const Walk& walk, int64_t parts, int64_t index) {
  Runs<Real> runs;
  for (int lane = 0; lane < kLanes<Real>; ++lane) {
    runs[lane] = first + walk.offset(std::min(index + lane, walk.size() - 1)) * parts;
  }
  return runs;
}

}  // namespace

Batch::Batch(const View& view, int64_t own_axes) : view_(view) {
  require(view.rank() >= own_axes, "a matrix has too few axes");
  batch_dims_.assign(view.dims.begin(), view.dims.end() - own_axes);
  if (own_axes >= 1) columns = view.dims.back();
  if (own_axes == 2) rows = view.dims.end()[-2];
  // The strides of an empty view, or of an axis of one element, were never checked.
  const bool is_empty = view.size() == 0;
  if (columns > 1 && !is_empty) column_stride = view.strides.back();
  if (rows > 1 && !is_empty) row_stride = view.strides.end()[-2];
  require(std::max(rows, columns) <= kLongestSide && rows * columns <= kLargestMatrix,
          "a matrix is too large");
  ContractionAxes axes;
  count = 1;
  for (size_t axis = 0; axis < batch_dims_.size(); ++axis) {
    const int64_t length = batch_dims_[axis];
    count = checked_multiply(count, length);
    if (length > 1) axes.push_back({length, is_empty ? 0 : view.strides[axis], 0, 0});
  }
  require(count > 0, "a batch of matrices is empty");
  walk_ = Walk(axes, kOut);
}

void Batch::require_like(const Batch& other, Type type, int64_t its_rows,
                         int64_t its_columns) const {
  require(view_.type == type, "the types of a matrix step's operands do not fit");
  require(batch_dims_ == other.batch_dims_ && rows == its_rows && columns == its_columns,
          "the dimensions of a matrix step's operands do not fit");
}

Type Batch::real_type() const {
  return type() == Type::c64 ? Type::f32 : type() == Type::c128 ? Type::f64 : type();
}

void Batch::prepare_lanes() {
  const int64_t parts = type() == real_type() ? 1 : 2;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t part = 0; part < parts; ++part) {
        offsets_.push_back((row * row_stride + column * column_stride) * parts + part);
      }
    }
  }
  lowest_offset_ = std::ranges::min(offsets_);
  if (count == 1 || std::ranges::max(offsets_) - lowest_offset_ >= std::ssize(offsets_)) return;
  places_.assign(offsets_.size(), -1);
  for (size_t at = 0; at < offsets_.size(); ++at) places_[offsets_[at] - lowest_offset_] = at;
  if (std::ranges::min(places_) < 0) places_.clear();
}

template <class Real>
void Batch::load_lanes(const Frame& frame, int64_t first, void* vectors) const {
  auto* target = static_cast<Vec<Real>*>(vectors);
  Real* const data = frame.data<Real>(view_);
  if (count == 1) {
    for (const int64_t offset : offsets_) *target++ = splat<Vec<Real>>(data[offset]);
    return;
  }
  const Runs<Real> runs =
      runs_of(data + lowest_offset_, walk_, view_.width() / sizeof(Real), first);
  if (!places_.empty()) return to_lanes<Real>(target, places_.data(), runs, places_.size());
  for (const int64_t offset : offsets_) {
    Vec<Real> gathered;
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      gathered[lane] = runs[lane][offset - lowest_offset_];
    }
    *target++ = gathered;
  }
}

template <class Real>
void Batch::store_lanes(const Frame& frame, int64_t first, const void* vectors) const {
  const auto* source = static_cast<const Vec<Real>*>(vectors);
  Real* const data = frame.data<Real>(view_);
  if (count == 1) {
    for (const int64_t offset : offsets_) data[offset] = (*source++)[0];
    return;
  }
  const Runs<Real> runs =
      runs_of(data + lowest_offset_, walk_, view_.width() / sizeof(Real), first);
  if (!places_.empty()) return from_lanes<Real>(source, places_.data(), runs, places_.size());
  for (const int64_t offset : offsets_) {
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      runs[lane][offset - lowest_offset_] = (*source)[lane];
    }
    ++source;
  }
}

template <class Real>
void Batch::store_integers(const Frame& frame, int64_t first, const void* vectors) const {
  using Integer = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;
  const int64_t length = columns, stride = column_stride;
  int32_t* const data = frame.data<int32_t>(view_);
  for (int64_t lane = 0, end = std::min<int64_t>(kLanes<Real>, count - first); lane < end; ++lane) {
    int32_t* const target = data + walk_.offset(first + lane);
    const Integer* const source = static_cast<const Integer*>(vectors) + lane;
    for (int64_t at = 0; at < length; ++at) target[at * stride] = source[at * kLanes<Real>];
  }
}

template void Batch::load_lanes<float>(const Frame&, int64_t, void*) const;
template void Batch::load_lanes<double>(const Frame&, int64_t, void*) const;
template void Batch::store_lanes<float>(const Frame&, int64_t, const void*) const;
template void Batch::store_lanes<double>(const Frame&, int64_t, const void*) const;
template void Batch::store_integers<float>(const Frame&, int64_t, const void*) const;
template void Batch::store_integers<double>(const Frame&, int64_t, const void*) const;

bool BatchStep::suits_lanes(const Batch& batch, int64_t rows, int64_t columns) {
  const int64_t side = std::min(
      kLargestInLanes, kLargestAloneInLanes + 5 * (std::min(batch.count, lanes_of(batch)) - 1));
  return rows * columns <= side * side;
}

void BatchStep::prepare(bool uses_lanes, std::initializer_list<Batch*> operands, Needs needs) {
  const Batch& first = **operands.begin();
  require(first.rows > 0 && first.columns > 0, "a matrix is empty");
  uses_lanes_ = uses_lanes;
  lanes_ = lanes_of(first);
  tasks_ = uses_lanes ? ceil_div(first.count, lanes_) : first.count;
  scratch_bytes_ = uses_lanes ? needs.lane_bytes : kPackingBytes + needs.work_bytes;
  double elements = 0;
  for (Batch* operand : operands) {
    if (uses_lanes && operand->type() != Type::s32) operand->prepare_lanes();
    elements += operand->rows * operand->columns;
  }
  nanoseconds_ = 20 + elements + needs.multiply_adds / (uses_lanes ? 2 : 4 * lanes_);
}

void BatchStep::run(Frame& frame) const {
  if (uses_lanes_ && tasks_ == 1) return run_lanes(frame, 0, frame.scratch(0, scratch_bytes_));
  const auto run_tasks = [&](int64_t begin, int64_t end, const Workers& workers) {
    std::byte* const scratch = workers.scratch<std::byte>(scratch_bytes_);
    for (int64_t task = begin; task < end; ++task) {
      uses_lanes_ ? run_lanes(frame, task * lanes_, scratch)
                  : run_one(frame, workers, task, scratch + kPackingBytes);
    }
  };
  const Workers workers(frame);
  uses_lanes_ ? workers.share(tasks_, nanoseconds_, run_tasks)
              : workers.deal(tasks_, nanoseconds_, run_tasks);
}

void BatchStep::run_lanes(const Frame&, int64_t, std::byte*) const {}
void BatchStep::run_one(const Frame&, const Workers&, int64_t, std::byte*) const {}

}  // namespace hlite::linalg
