#include "kernels/contraction/axes.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "kernels/collapse.h"
#include "simd/vec.h"

namespace hlite {

int64_t index_count(const ContractionAxes& axes) {
  int64_t count = 1;
  for (const ContractionAxis& axis : axes) count *= axis.length;
  return count;
}

ContractionAxes in_memory_order(ContractionAxes axes, Side side) {
  // A broadcast axis goes outermost: it is no denser than any other.
  const auto spacing = [side](const ContractionAxis& axis) {
    return axis.*side == 0 ? INT64_MAX : std::abs(axis.*side);
  };
  for (auto next = axes.begin(); next != axes.end(); ++next) {
    const auto place =
        std::ranges::upper_bound(axes.begin(), next, spacing(*next), std::greater(), spacing);
    std::rotate(place, next, next + 1);
  }
  return axes;
}

ContractionAxes joined(ContractionAxes outer, const ContractionAxes& inner) {
  outer.insert(outer.end(), inner.begin(), inner.end());
  return outer;
}

void fill_progression(int64_t first, int64_t step, int64_t count, int64_t* offsets) {
  constexpr int kCount = kLanes<int64_t>;
  int64_t at = 0;
  if (count >= 2 * kCount) {
    Vec<uint64_t> next;
    for (int lane = 0; lane < kCount; ++lane) next[lane] = first + lane * step;
    for (; at + kCount <= count; at += kCount, next += kCount * step) store(offsets + at, next);
  }
  for (; at < count; ++at) offsets[at] = first + at * step;
}

Walk::Walk(const ContractionAxes& axes, Side side) : size_(index_count(axes)) {
  std::vector<Axis> along;
  for (const ContractionAxis& axis : axes) along.push_back({axis.length, axis.*side});
  along = collapse<&Axis::stride>(along);
  if (along.empty()) return;
  run_ = along.back();
  outer_.assign(along.rbegin() + 1, along.rend());
}

int64_t Walk::common_spacing() const {
  int64_t spacing = std::abs(run_.stride);
  for (const Axis& axis : outer_) spacing = std::gcd(spacing, axis.stride);
  return spacing;
}

void Walk::describe(std::vector<int64_t>& words) const {
  words.insert(words.end(), {std::ssize(outer_), run_.length, run_.stride});
  for (const Axis& axis : outer_) words.insert(words.end(), {axis.length, axis.stride});
}

int64_t Walk::run_offset(int64_t run) const {
  int64_t offset = 0;
  for (auto axis = outer_.begin(); run > 0; ++axis) {
    offset += run % axis->length * axis->stride;
    run /= axis->length;
  }
  return offset;
}

void Walk::fill_runs(int64_t begin, int64_t count, int64_t* offsets) const {
  const Axis run = run_, next = outer_.front();
  int64_t run_index = begin / run.length, within = begin % run.length;
  while (count > 0) {
    // Divide once for each sweep of the two innermost axes.
    int64_t first = run_offset(run_index);
    for (int64_t left = next.length - run_index % next.length; left > 0 && count > 0; --left) {
      const int64_t length = std::min(count, run.length - within);
      for (int64_t i = 0; i < length; ++i) offsets[i] = first + (within + i) * run.stride;
      offsets += length;
      count -= length;
      within = 0;
      first += next.stride;
      ++run_index;
    }
  }
}

}  // namespace hlite
