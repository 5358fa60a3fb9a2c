#include "kernels/copy.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/collapse.h"
#include "kernels/fusion/groups.h"
#include "plan/memory.h"

namespace hlite {
namespace {

constexpr int64_t kBlockBytes = 16 << 10;
constexpr int64_t kTransposedSideBytes = 256, kSmallPlaneBytes = 256, kShortAxis = 8;
constexpr double kNanosecondsPerByte = 0.03;

// The axes that matter, in the target's order.
std::vector<CopyAxis> copy_axes(const std::vector<int64_t>& dims,
                                const std::vector<int64_t>& target_strides,
                                const std::vector<int64_t>& source_strides) {
  std::vector<CopyAxis> axes;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    axes.push_back({dims[axis], target_strides[axis], source_strides[axis]});
  }
  std::ranges::sort(axes, std::greater(),
                    [](CopyAxis axis) { return std::abs(axis.target_stride); });
  return collapse<&CopyAxis::target_stride, &CopyAxis::source_stride>(axes);
}

// A generated loop that moves a few small blocks at a time, where the target is made of such.
std::unique_ptr<const Groups> in_groups(View target, View source) {
  const int64_t size = target.size(), width = target.width();
  if (size < Groups::kFewestElements || target.rank() < 2) return nullptr;
  const auto axes = copy_axes(target.dims, target.strides, source.strides);
  if (axes.size() < 2 || axes.back().length >= kShortAxis) return nullptr;
  if (shuffles_short_rows(width, axes.end()[-2], axes.back())) return nullptr;
  for (View* view : {&target, &source}) {
    view->dims.clear(), view->strides.clear();
    for (const CopyAxis axis : axes) {
      view->dims.push_back(axis.length);
      view->strides.push_back(view == &target ? axis.target_stride : axis.source_stride);
    }
  }
  if (!target.is_contiguous()) return nullptr;
  const plan::StripValue read{
      plan::Action::read, plan::Part::body, plan::Level::full, width, 0, 0, 0, 0, 0};
  return Groups::of(
      {size, 1, 1, 0, {}, {source}, {read}, {{0, plan::Part::body, false, target}}, {}},
      kNanosecondsPerByte * width);
}

class CopyStep : public Step {
 public:
  explicit CopyStep(plan::Copy record)
      : target_(std::move(record.target)),
        source_(like(target_, std::move(record.source))),
        copy_(target_.width(), target_.dims, target_.strides, source_.strides),
        groups_(in_groups(target_, source_)) {}

  void run(Frame& frame) const override {
    if (groups_) return groups_->run(frame);
    const View* updated = next_ ? next_->updated_alone(frame) : nullptr;
    if (updated && frame.data(*updated) == frame.data(target_)) {
      return copy_.run_alone(frame.data(target_), frame.data(source_));
    }
    copy_.run(frame, frame.data(target_), frame.data(source_));
  }

  void note_next(const Step& next) override {
    const int64_t bytes = target_.size() * target_.width();
    if (bytes >= kLeastSharedBytes && bytes <= kMostCachedBytes) next_ = &next;
  }

 private:
  static constexpr int64_t kLeastSharedBytes = 32 << 10, kMostCachedBytes = 8 << 20;

  static View like(const View& target, View source) {
    require(source.dims == target.dims && source.width() == target.width(),
            "a copy's sides differ");
    return source;
  }

  View target_, source_;
  StridedCopy copy_;
  std::unique_ptr<const Groups> groups_;
  const Step* next_ = nullptr;
};

const bool registered = register_step<CopyStep, plan::Copy>();

}  // namespace

StridedCopy::StridedCopy(int64_t width, const std::vector<int64_t>& dims,
                         const std::vector<int64_t>& target_strides,
                         const std::vector<int64_t>& source_strides)
    : width_(width) {
  if (std::ranges::count(dims, 0) > 0) return;
  outer_ = copy_axes(dims, target_strides, source_strides);
  if (!outer_.empty()) {
    columns_ = outer_.back();
    outer_.pop_back();
  }
  bool transposes = false;
  if (!outer_.empty()) {
    const auto dense = std::ranges::find(outer_, 1, &CopyAxis::source_stride);
    transposes = std::abs(columns_.source_stride) > 1 && dense != outer_.end();
    auto rows = transposes ? dense : outer_.end() - 1;
    // A plane of a few short rows would cost more to start than to copy.
    if (!transposes && rows != outer_.begin() && rows[-1].length > rows->length &&
        rows->length * columns_.length * width <= kSmallPlaneBytes) {
      --rows;
    }
    rows_ = *rows;
    outer_.erase(rows);
  }
  // A transpose works in squares, so that both sides use whole cache lines.
  const int64_t least_rows = transposes ? std::min(rows_.length, kTransposedSideBytes / width) : 1;
  block_columns_ = std::min(columns_.length, kBlockBytes / width / least_rows);
  block_rows_ = std::min(rows_.length, kBlockBytes / width / block_columns_);
  row_blocks_ = ceil_div(rows_.length, block_rows_);
  column_blocks_ = ceil_div(columns_.length, block_columns_);
  block_count_ = row_blocks_ * column_blocks_;
  for (const CopyAxis axis : outer_) block_count_ *= axis.length;
  copy_plane_ = choose_plane_copy(width, rows_, columns_);
}

void StridedCopy::run(Context& context, std::byte* target, const std::byte* source) const {
  const double nanoseconds = 10 + kNanosecondsPerByte * block_rows_ * block_columns_ * width_;
  context.parallel_for(block_count_, nanoseconds, [&](int64_t begin, int64_t end, int) {
    run_blocks(target, source, begin, end);
  });
}

void StridedCopy::run_blocks(std::byte* target, const std::byte* source, int64_t begin,
                             int64_t end) const {
  if (block_count_ == 1) return copy_plane_(target, source, rows_, columns_);
  const bool planes_are_blocks = row_blocks_ * column_blocks_ == 1;
  for (int64_t block = begin; block < end; ++block) {
    const int64_t column = block % column_blocks_ * block_columns_;
    int64_t rest = block / column_blocks_;
    const int64_t row = rest % row_blocks_ * block_rows_;
    rest /= row_blocks_;
    int64_t to = row * rows_.target_stride + column * columns_.target_stride;
    int64_t from = row * rows_.source_stride + column * columns_.source_stride;
    for (auto axis = outer_.rbegin(); rest > 0; ++axis) {
      to += rest % axis->length * axis->target_stride;
      from += rest % axis->length * axis->source_stride;
      rest /= axis->length;
    }
    CopyAxis rows = rows_, columns = columns_;
    rows.length = std::min(block_rows_, rows_.length - row);
    columns.length = std::min(block_columns_, columns_.length - column);
    copy_plane_(target + to * width_, source + from * width_, rows, columns);
    if (!planes_are_blocks) continue;
    // The planes that follow along the next axis are found without dividing.
    const CopyAxis stack = outer_.back();
    const int64_t last = std::min(end, round_up(block + 1, stack.length)) - 1;
    for (; block < last; ++block) {
      to += stack.target_stride, from += stack.source_stride;
      copy_plane_(target + to * width_, source + from * width_, rows, columns);
    }
  }
}

}  // namespace hlite
